package launch

import "strings"

const builtins = ` . : [ alias bg bind break builtin caller cd command compgen complete continue declare dirs disown echo enable eval exec exit export
 false fc fg getopts hash help history jobs kill let local logout mapfile popd print printf pushd pwd read readarray readonly return set shift shopt
 source suspend test times trap true type typeset ulimit umask unalias unset wait `

// applets are those of common BusyBox builds.
const applets = `
 acpid addgroup adduser adjtimex ar arch arp arping ascii ash awk base64 basename bc blkdiscard blockdev brctl bunzip2 busybox bzcat bzip2
 cal cat chgrp chmod chown chroot chvt cksum clear cmp comm cp cpio crc32 crond crontab cttyhack cut date dc dd deallocvt depmod devmem df
 diff dirname dmesg dnsdomainname dos2unix dpkg dpkg-deb du dumpkmap dumpleases echo ed egrep env expand expr factor fallocate false fatattr
 fdisk fgrep find findfs flock fold free freeramdisk fsfreeze fstrim ftpget ftpput getopt getty grep groups gunzip gzip halt head hexdump
 hostid hostname httpd hwclock i2cdetect i2cdump i2cget i2cset i2ctransfer id ifconfig ifdown ifup init inotifyd insmod install ionice ip
 ipcalc ipneigh kill killall klogd last less link linux32 linux64 linuxrc ln loadfont loadkmap logger login logname logread losetup ls lsmod
 lsof lsscsi lzcat lzma lzop md5sum mdev microcom mim mkdir mkdosfs mke2fs mkfifo mknod mkpasswd mkswap mktemp modinfo modprobe more mount
 mt mv nameif nc netstat nice nl nohup nologin nproc nsenter nslookup ntpd nuke od openvt partprobe passwd paste patch pgrep pidof ping
 ping6 pivot_root pkill poweroff printf ps pstree pwd rdate readlink realpath reboot renice reset resume rev rm rmdir rmmod route rpm
 rpm2cpio run-init run-parts runsv runsvdir sed sendmail seq setkeycodes setpriv setsid sh sha1sum sha256sum sha3sum sha512sum shred shuf
 sleep sort split ssl_client start-stop-daemon stat strings stty su sulogin sum svc svok swapoff swapon switch_root sync sysctl syslogd tac
 tail tar taskset tc tee telnet telnetd test tftp time timeout top touch tr traceroute traceroute6 true truncate ts tty tunctl ubirename
 udhcpc udhcpd uevent umount uname uncompress unexpand uniq unix2dos unlink unlzma unshare unxz unzip uptime usleep uudecode uuencode
 vconfig vi w watch watchdog wc wget which who whoami xargs xxd xz xzcat yes zcat
`

func listed(list, name string) bool {
	for word := range strings.FieldsSeq(list) {
		if word == name {
			return true
		}
	}
	return false
}

// BuiltIn reports whether a shell may run a command without looking for a file.
// Some builds of BusyBox run their applets so.
func BuiltIn(shell File, name string) bool {
	return listed(builtins, name) || !strings.HasSuffix(shell.Path, "/bash") && !strings.HasSuffix(shell.Path, "/dash") && listed(applets, name)
}
