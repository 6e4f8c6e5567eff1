# The windows lab's checks of what was built.
# The functions read $stage, the lab's folder of programs.
# shellcheck shell=bash disable=SC2154

imports_of() {
    "$MINGW-objdump" -p "$@" | sed -n 's/^\tDLL Name: //p' | tr '[:upper:]' '[:lower:]' | sort -u
}

check_exports() {
    note "the DLL exports the header's calls and nothing else"
    diff <("$MINGW-gcc" -E -P "$SOURCE/lib/include/fabsync.h" | grep -v '^typedef' |
        grep -oP '\bfabsync_\w+(?=\()' | sort) \
        <("$MINGW-objdump" -p "$stage/libfabsync-1.dll" |
            sed -n '/^\[Ordinal\/Name Pointer\]/,/^$/s/^\t\[ *[0-9]*\] //p' | sort)
}

check_imports() {
    local name own=' advapi32 bcrypt iphlpapi kernel32 msvcrt ntdll psapi user32 version ws2_32 '
    note "the DLL and the tool need only Windows' own DLLs, OpenSSL and hwloc"
    for name in $(imports_of "$stage/libfabsync-1.dll" "$stage/fabsync.exe"); do
        [[ $own == *" ${name%.dll} "* || $name =~ ^(libssl|libcrypto|hwloc)- ]] ||
            die "they import $name"
    done
}

check_msvc_users() {
    local language
    for language in c:c99 c++:c++11; do
        note "a ${language#*:} program for MSVC's ABI links with the import library and runs"
        clang --target=x86_64-pc-windows-msvc -x "${language%:*}" -std="${language#*:}" \
            -ffreestanding -Wall -Wextra -Wpedantic -Werror -I "$SOURCE/lib/include" \
            -c "$LABS/windows/msvc_user.c" -o "$SCRATCH/user.obj"
        lld-link /entry:start /subsystem:console /nodefaultlib "/out:$stage/user.exe" \
            "$SCRATCH/user.obj" "$CROSS/.libs/libfabsync.dll.a" \
            "$("$MINGW-gcc" -print-file-name=libkernel32.a)"
        lab_run "$WINE" "$stage/user.exe" || die "that program failed"
    done
}

# Copies the programs to $stage/foreign, with a libfabric.dll that is built on the Universal CRT.
stage_foreign_libfabric() {
    local name folder=$stage/foreign
    mkdir "$folder"
    cp "$stage"/{fabsync.exe,*.dll} "$folder"
    cp "$stage/libfabric.dll" "$folder/real-libfabric.dll"
    {
        printf 'EXPORTS\nfi_getinfo\nfi_version\n'
        for name in fi_freeinfo fi_dupinfo fi_fabric fi_strerror; do
            echo "$name = \"real-libfabric.$name\""
        done
    } >"$SCRATCH/foreign.def"
    "$MINGW-gcc" -dumpspecs | sed 's/-lmsvcrt/-lucrtbase/' >"$SCRATCH/ucrt.specs"
    "$MINGW-gcc" -specs="$SCRATCH/ucrt.specs" -D_UCRT -Wall -Wextra -Werror -shared -static-libgcc \
        -isystem "$FABSYNC_CROSS_ROOT/include" -o "$folder/libfabric.dll" \
        "$LABS/windows/foreign_libfabric.c" "$SCRATCH/foreign.def"
    diff <(printf '%s.dll\n' kernel32 ucrtbase) <(imports_of "$folder/libfabric.dll")
}
