# A minimal Debian, made by debootstrap from the system's own mirror. It takes root to make and enter.
# shellcheck shell=bash disable=SC2154

bare=$scratch/root

make_bare_root() {
    local suite mirror
    ((EUID == 0)) || die "run this as root, for debootstrap and chroot"
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands the field
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $suite" 'Component: main' | sed -n 1p)
    [[ $mirror ]] || die "apt's settings name no mirror for $suite"
    quietly debootstrap --variant=minbase "$suite" "$bare" "$mirror"
    cp /etc/hosts "$bare/etc"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$bare/usr/sbin/policy-rc.d"
}

# in_bare_root COMMAND...: its mounts and processes end with it. The root is not entered by chroot,
# under which the kernel refuses the namespaces that tests make.
in_bare_root() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$0" "$0" && cd "$0"
        mount -t proc proc proc && mount -t sysfs -o ro sys sys && mount -t tmpfs shm dev/shm
        mount -t devpts -o ptmxmode=666 pts dev/pts
        pivot_root . mnt && umount -l /mnt && cd /root
        "$@"' "$bare" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
        DEBIAN_FRONTEND=noninteractive ${http_proxy:+"http_proxy=$http_proxy"} "$@"
}
