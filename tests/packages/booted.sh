#!/bin/bash
# Under systemd, on a machine that prepare.sh has set up. The first command that fails ends it.
set -eux
export DEBIAN_FRONTEND=noninteractive
trap 'journalctl -n 60 -u "metricd*"' ERR
set -E
running=(metricd metricd-logger metricd-rules metricd-proxy)

# says PATTERN COMMAND...
says() {
    "${@:2}" >/tmp/said 2>&1 || true
    grep -E "$1" /tmp/said
}

await() {
    local - deadline=$((SECONDS + 120))
    set +x
    until says "$@"; do
        ((SECONDS < deadline)) || { cat /tmp/said && return 1; }
        sleep 1
    done
}

fails() {
    if "$@"; then false; fi
}

# privilege NAME USER CAPABILITIES
privilege() {
    local pid
    pid=$(pgrep -ox "$1")
    [[ $(ps -o user:32= "$pid") == "$2" ]]
    grep -x "CapPrm:.0*$3" "/proc/$pid/status"
    grep -x "Seccomp:.2" "/proc/$pid/status"
}

all_running() {
    for unit in "${running[@]}"; do
        systemctl is-active "$unit"
        says '^NRestarts=0' systemctl show "$unit"
    done
}

: It records from the first boot, with no more privilege than it needs
await 'pmlogger: /var/log/metricd.*last wrote' metric
await 'pmie: ' metric
await value pmdumplog /var/log/metricd proc.nprocs
all_running
fails systemctl is-active metricd-push
fails systemctl is-failed metricd-push
privilege metricd metricd 0
privilege md-os-private metricd 80004
privilege pmlogger metricd 0
privilege pmie metricd 0
privilege pmproxy metricd-proxy 0
says metric-pmval.1 man -w metric pmval

: The sandbox costs no metric, and changes no value
failing() {
    pminfo --all -f --format json "$@" | grep -E '"(error|warning)":' | cut -d'"' -f4 | sort
}
diff <(failing -L) <(failing)
for name in filesys.{readonly,mountdir,capacity} tmpfs.capacity network.interface.inet_addr kernel.uname.nodename; do
    diff <(pminfo -L -f "$name") <(pminfo -f "$name")
done
says 'inst \[1 ' pminfo -f proc.io.rchar
fails says 'inst \[1 ' runuser -u nobody -- pminfo -f proc.io.rchar

: The proxy serves the page, its history and /metrics
await '^kernel_all_load' curl -sS localhost:44422/metrics
says '<html' curl -sS localhost:44422
curl -fsS 'localhost:44422/api/v1/charts?metric=kernel.all.load&from=-1h' >/dev/null

: It takes a secret, and the user of the daemon, as the manual says
(umask 077 && echo 0123456789abcdef >/etc/metricd/proxy.token)
mkdir /etc/systemd/system/metricd-proxy.service.d
cat >/etc/systemd/system/metricd-proxy.service.d/override.conf <<'END'
[Service]
LoadCredential=token:/etc/metricd/proxy.token
User=metricd
END
sed -i 's|^OPTIONS="|&--client-token-file /run/credentials/metricd-proxy.service/token |' /etc/metricd/proxy.env
systemctl daemon-reload
systemctl restart metricd-proxy
await '^proc_io_rchar.*/sbin/init' curl -sS -u any:0123456789abcdef 'localhost:44422/metrics?metric=proc.io.rchar'

: A rule reaches the journal
echo 'delta = 1 sec; hinv.ncpu > 0 -> syslog 10 min "a rule has fired";' >/etc/metricd/rules.d/mine.pmie
systemctl reload metricd-rules
await 'a rule has fired' journalctl -u metricd-rules

: pmpush runs once it has a store
systemd-run victoria-metrics -httpListenAddr 127.0.0.1:8428 -storageDataPath /tmp/store
sed -i 's|^URL=|&http://127.0.0.1:8428/api/v1/write|' /etc/metricd/push.env
systemctl restart metricd-push
await hinv_ncpu curl -sS localhost:8428/api/v1/label/__name__/values
await 'value [1-9]' pminfo -f metricd.push.sent
privilege pmpush metricd 0

: A reload starts agents with the privileges that the manual gives them
dmsetup create fast --table '0 4096 cache /dev/ram0 /dev/ram1 /dev/ram2 128 1 writeback smq 0'
sed -i 's/exclude: \[/&dmcache, /; /#dmcache/,/^$/s/#//' /etc/metricd/metricd.yaml
systemd-run -p User=daemon ruby -r/usr/lib/"$(uname -m)"-linux-gnu/metricd/ruby/metricd_probe -e 'loop { sleep 1 }'
sed -n '/^import os/,/\.run()$/p' /usr/share/doc/metricd/python.md >/etc/metricd/conf.d/spool.py
address=$(sed -n 's/ T schedule$//p' /proc/kallsyms)
echo "global name probe begin { name = symname(0x$address) }" >/etc/metricd/conf.d/where.stp
cat >/etc/metricd/conf.d/mine.yaml <<'END'
agents:
  python: {scripts: [spool.py]}
  process-tap:
    watch: [{name: init, pid: 1}]
    scripts: [where.stp]
    capabilities: [sys_ptrace, dac_read_search, syslog]
  runtime-vm: {capabilities: [dac_read_search, sys_ptrace]}
END
systemctl reload metricd
await '"fast"\] value' pminfo -f dmcache.cache.total
await '"init"\] value [1-9]' pminfo -f tap.fd.count
await 'value "schedule"' pminfo -f probe.where.name
await ' value ' pminfo -f ruby.gc.count
await ' value ' pminfo -f spool
privilege md-dmcache metricd 200002

: A bad configuration fails a reload and a start
echo 'agents: {misspelt: {}}' >/etc/metricd/conf.d/bad.yaml
fails systemctl reload metricd
systemctl is-active metricd
fails systemctl restart metricd
rm /etc/metricd/conf.d/bad.yaml

: An upgrade restarts it, and keeps the configuration and what applications have published
systemd-run -p User=nobody python3 -c 'import time, metricd.mmv as m
shop = m.Metrics("shop"); shop.counter("orders").add(7); time.sleep(9999)'
await 'value 7' pminfo -f mmv.shop.orders
systemctl restart metricd
before=$(systemctl show -P MainPID metricd)
dpkg -i /packages/metricd_*.deb
[[ $(systemctl show -P MainPID metricd) != "$before" ]]
await 'value 7' pminfo -f mmv.shop.orders
await '"fast"\] value' pminfo -f dmcache.cache.total

: Beside PCP, which displaces only the names
# Its logger takes too long to start under emulation.
mkdir /etc/systemd/system/pmlogger.service.d
printf '[Unit]\nConditionPathExists=/nonexistent\n' >/etc/systemd/system/pmlogger.service.d/off.conf
apt-get install -qq -y --no-install-recommends --no-download pcp
fails says '^Status: install ok' dpkg -s metricd-pcp-names
says '^pcp: ' dpkg -S /usr/bin/pminfo
await value pminfo -f pmcd.numagents
await value metric pminfo -f metricd.uptime
all_running
fails dpkg -i /packages/metricd-pcp-names_*.deb

: Purging stops it in good order, and keeps the archives
cp -a /usr/libexec/metricd /usr/libexec/kept
cp -a /usr/lib/*/{libmetric.so.1*,metricd} /tmp
apt-get purge -qq -y metricd
fails pgrep -u metricd
fails says 'by signal|core-dump|status=9|not permitted' journalctl -u 'metricd*'
LD_LIBRARY_PATH=/tmp says 'no damage' /usr/libexec/kept/pmlogcheck /var/log/metricd
journalctl -u 'metricd*'
echo all checks passed
