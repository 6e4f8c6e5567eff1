# Makes fabsync.1 from its template, and from the --help of the program that `tool` names.
#
# The template is roff. Its line "@synopsis" becomes the list of commands, and "@command NAME" that
# command's usage. "@flags" then lists its flags and its example. Every command must be there.

function read_commands(    help, line) {
    help = tool " --help"
    while ((help | getline line) > 0 && line != "Examples:")
        if (match(line, /^  fabsync( [a-z]+)+/))
            usages[names[++count] = substr(line, 11, RLENGTH - 10)] = substr(line, RLENGTH + 1)
    while ((help | getline line) > 0)
        continue
    close(help)
    if (count == 0)
        fail(help " lists no commands")
}

function put_usage(name) {
    print "\\fBfabsync " name "\\fI" escaped(usages[name]) "\\fR"
}

function put_flag(line,    words, used) {
    split(line, words, " ")
    used = words[1] (words[2] ~ /^[A-Z:]+$/ ? " " words[2] : "")
    print ".TP\n\\fB" escaped(words[1]) "\\fI" escaped(substr(used, length(words[1]) + 1)) "\\fR"
    put_text(substr(line, length(used) + 3))
}

function put_flags(name,    help, line) {
    help = tool " " name " --help"
    while ((help | getline line) > 0) {
        if (line ~ /^  --/ && line !~ /^  --(quiet|verbose|help|version) /)
            put_flag(line)
        else if (line ~ /^  fabsync /)
            print ".PP\nFor example:\n.IP\n" escaped(substr(line, 3))
    }
    close(help)
}

BEGIN {
    read_commands()
    put_title()
}

/^@synopsis$/ {
    print ".nf"
    for (i = 1; i <= count; i++)
        put_usage(names[i])
    print ".fi"
    next
}

/^@command / {
    command = substr($0, 10)
    if (!(command in usages))
        fail("there is no command \"" command "\"")
    is_described[command] = 1
    print ".SS \"fabsync " command escaped(usages[command]) "\""
    next
}

/^@flags$/ {
    put_flags(command)
    next
}

{ put_roff($0) }

END {
    for (i = 1; i <= count && !failed; i++)
        if (!(names[i] in is_described))
            fail("its template lacks \"@command " names[i] "\"")
}
