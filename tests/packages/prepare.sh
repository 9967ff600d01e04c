#!/bin/bash
# In a new, minimal Debian with no init: installs the packages of /packages, and arranges for booted.sh to run at boot.
set -euxo pipefail
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
install=(apt-get install -qq -y --no-install-recommends)
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update -qq

# The base package names all that it needs, and systemd is not among that.
"${install[@]}" /packages/metricd_*.deb
test ! -e /lib/systemd/systemd
for program in /usr/libexec/metricd/*; do "$program" --version; done
metric pmlogger -L -s 1 /tmp/history hinv
metric pminfo -a /tmp/history -f hinv.ncpu | grep value

"${install[@]}" /packages/*.deb systemd-sysv udev dbus curl dmsetup libnss-systemd man-db procps ruby victoria-metrics
systemctl disable victoria-metrics apt-daily.timer apt-daily-upgrade.timer man-db.timer
apt-get install -qq -y --no-install-recommends --download-only pcp
rm /usr/sbin/policy-rc.d /var/lib/man-db/auto-update # indexing takes minutes under emulation

echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
cat >/etc/systemd/system/checks.service <<'END'
[Unit]
After=multi-user.target
[Service]
ExecStart=sh -c '/checks/booted.sh >/checks/log 2>&1; echo "exit status $$?" >>/checks/log; cat /checks/log >/dev/ttyS1'
ExecStopPost=systemctl poweroff -ff
END
systemctl add-wants graphical.target checks.service
