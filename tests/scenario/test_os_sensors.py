"""Temperatures, fans and power, from made-up trees that are laid out as the kernel's are."""

import os
import random
import shutil

import pytest

from rig.programs import wait_for

TEMPERATURE = "hwmon.temperature.current"


def put_chip(machine, number, driver, device, **files):
    """Returns its folder."""
    folder = f"devices/{device}/hwmon/hwmon{number}"
    for name, text in {"name": driver, **files}.items():
        machine.put(f"sys/{folder}/{name}", f"{text}\n")
    (machine.root / "sys/class/hwmon").mkdir(parents=True, exist_ok=True)
    os.symlink(f"../../{folder}", machine.root / f"sys/class/hwmon/hwmon{number}")
    if device != "virtual":
        os.symlink("../..", machine.root / f"sys/{folder}/device")
    return machine.root / "sys" / folder


def test_values_have_their_units(machine, start_daemon):
    put_chip(machine, 0, "nct6779", "platform/nct6775.656", temp1_input=41500, temp1_crit=95000, temp1_label="CPU",
             temp2_input=-5250, fan1_input=1200, fan2_input=0, power1_input=12500000, power1_average=1,
             power2_average=230000000, in0_input=900)
    found = start_daemon(os={"root": machine.root}).fetch_all("hwmon")
    assert {name: {sensor.removeprefix("nct6779::nct6775.656::"): value for sensor, value in metric.values.items()}
            for name, metric in found.items()} == {
        TEMPERATURE: {"CPU": 41.5, "temp2": -5.25}, "hwmon.temperature.critical": {"CPU": 95},
        "hwmon.fan.speed": {"fan1": 1200, "fan2": 0}, "hwmon.power.draw": {"power1": 12.5, "power2": 230}}
    assert found["hwmon.fan.speed"].fields["units"] == "count / min"


def test_names_are_distinct_and_outlast_a_renumbering(machine, start_daemon):
    daemon = start_daemon(os={"root": machine.root})
    for first, second in (0, 1), (1, 0):
        shutil.rmtree(machine.root / "sys")
        for number, slot, heat in (first, 1, 30000), (second, 2, 50000):
            put_chip(machine, number, "nvme", f"pci0000:00/0000:0{slot}:00.0/nvme/nvme{number}", temp1_input=heat,
                     temp1_label="Composite")
        put_chip(machine, 2, "acpitz", "virtual", temp1_input=1000)
        put_chip(machine, 3, "acpitz", "virtual", temp1_input=2000)
        put_chip(machine, 4, "dell_smm", "platform/dell", temp2_input=3000, temp2_label="Other", temp10_input=4000,
                 temp10_label="Other")
        assert daemon.fetch(TEMPERATURE).values == {
            "nvme::0000:01:00.0::Composite": 30, "nvme::0000:02:00.0::Composite": 50, "acpitz::temp1": 1,
            "acpitz#2::temp1": 2, "dell_smm::dell::Other": 3, "dell_smm::dell::Other#2": 4}


def test_an_older_driver_keeps_its_files_with_the_device(machine, start_daemon):
    (put_chip(machine, 0, "", "platform/applesmc.768") / "name").unlink()
    machine.put("sys/devices/platform/applesmc.768/name", "applesmc\n")
    machine.put("sys/devices/platform/applesmc.768/fan1_input", "2000\n")
    assert start_daemon(os={"root": machine.root}).fetch("hwmon.fan.speed").values == {
        "applesmc::applesmc.768::fan1": 2000}


def test_a_failing_sensor_costs_only_itself(machine, start_daemon):
    folder = put_chip(machine, 0, "a", "virtual", temp1_input="hot", temp3_input=127000, temp3_fault=1,
                      temp4_input=20000, temp4_fault=0)
    (folder / "temp2_input").mkdir()
    found = start_daemon(os={"root": machine.root}).fetch(TEMPERATURE)
    assert found.values == {"a::temp4": 20} and all(f"a::temp{number}: " in found.warning for number in (1, 2, 3))


def release(pipe, text):
    """Ends the read that hangs on the pipe, if one does, and puts a file in its place."""
    both_ends = os.open(pipe, os.O_RDWR)
    pipe.unlink()
    pipe.write_text(text)
    os.close(both_ends)


@pytest.mark.parametrize("stuck", [1, 12])
def test_a_sensor_that_hangs_costs_only_itself_and_comes_back(stuck, machine, start_daemon):
    folder = put_chip(machine, 0, "a", "platform/a", temp20_input=1000)
    put_chip(machine, 1, "b", "platform/b", temp1_input=2000)
    pipes = [folder / f"temp{number + 1}_input" for number in range(stuck)]
    for pipe in pipes:
        os.mkfifo(pipe)
    daemon = start_daemon(os={"root": machine.root})
    threads = []
    for _ in range(6):
        found = daemon.fetch(TEMPERATURE)
        assert found.values == {"b::b::temp1": 2, **({"a::a::temp20": 1} if stuck == 1 else {})}
        assert "a::a::temp1: the sensor does not answer" in found.warning
        threads.append(len(os.listdir(f"/proc/{daemon.pid}/task")))
    assert threads[-1] == threads[0]
    for pipe in pipes:
        release(pipe, "3000\n")
    wait_for(lambda: len(daemon.fetch(TEMPERATURE).values) == stuck + 2, "all the sensors")


def test_a_suspended_device_is_not_woken(machine, start_daemon):
    pipe = put_chip(machine, 0, "amdgpu", "pci0000:00/0000:03:00.0") / "temp1_input"
    os.mkfifo(pipe)  # asking would hang, and draw a warning
    machine.put("sys/devices/pci0000:00/0000:03:00.0/power/runtime_status", "suspended\n")
    daemon = start_daemon(os={"root": machine.root})
    found = daemon.fetch(TEMPERATURE)
    assert (found.values, found.warning) == ({}, "")
    release(pipe, "40000\n")
    machine.put("sys/devices/pci0000:00/0000:03:00.0/power/runtime_status", "active\n")
    assert daemon.fetch(TEMPERATURE).values == {"amdgpu::0000:03:00.0::temp1": 40}


def test_a_spinning_disk_is_asked_only_while_it_works(machine, start_daemon):
    pipe = put_chip(machine, 0, "drivetemp", "ata1/0:0:0:0") / "temp1_input"
    os.mkfifo(pipe)
    put_chip(machine, 1, "drivetemp", "ata2/1:0:0:0", temp1_input=25000)
    machine.put("sys/devices/ata2/1:0:0:0/block/sdb/queue/rotational", "0\n")
    machine.put("sys/devices/ata1/0:0:0:0/block/sda/queue/rotational", "1\n")
    daemon = start_daemon(os={"root": machine.root})
    for commands in 5, 6:  # those that move no data, like our own, do not show that it spins
        machine.put("sys/devices/ata1/0:0:0:0/block/sda/stat", f"{commands} 0 80 0 1 0 8 0 0 0 0\n")
        found = daemon.fetch(TEMPERATURE)
        assert (found.values, found.warning) == ({"drivetemp::1:0:0:0::temp1": 25}, "")
    release(pipe, "35000\n")
    machine.put("sys/devices/ata1/0:0:0:0/block/sda/stat", "6 0 80 0 2 0 16 0 0 0 0\n")
    for _ in range(2):
        assert daemon.fetch(TEMPERATURE).values["drivetemp::0:0:0:0::temp1"] == 35


def test_any_names_and_readings_give_each_sensor_an_instance_and_its_value(machine, start_daemon):
    chance = random.Random(1)
    readings = chance.sample(range(-50000, 150000), 120)
    for number in range(20):
        files = {}
        for channel, reading in enumerate(readings[number::20]):
            files[f"temp{channel}_input"] = reading
            files[f"temp{channel}_label"] = chance.choice(["", "a", "a#2", "temp1", "\x1b[2J", "ø" * 20, "x" * 500])
        put_chip(machine, number, chance.choice(["", "a", "a#2"]), chance.choice(["virtual", "p/a", "q/a"]), **files)
    found = start_daemon(os={"root": machine.root, "timeout": "1m"}).fetch(TEMPERATURE)
    assert sorted(found.values.values()) == sorted(reading / 1000 for reading in readings)
