# What both makers of man pages need: plain text as roff, and the frame of a page.
# They take the variables `page` (as in fabsync.1), `version`, `date` and `manual`, a folder.

function fail(message) {
    print "cannot make " page ": " message >"/dev/stderr"
    failed = 1
    exit 1
}

function replaced(text, old, new,    at, done) {
    for (done = ""; (at = index(text, old)) > 0; text = substr(text, at + length(old)))
        done = done substr(text, 1, at - 1) new
    return done text
}

# Whatever it holds, it stays text. A hyphen stays one that can be copied into a shell.
function escaped(text) {
    text = replaced(replaced(replaced(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
    return text ~ /^\./ ? "\\&" text : text
}

# Our names are bold, and what stands between backquotes is italic.
function marked(word,    done) {
    word = escaped(word)
    for (done = ""; match(word, /(fabsync|FABSYNC)_[A-Za-z_]+/); word = substr(word, RSTART + RLENGTH))
        done = done substr(word, 1, RSTART - 1) "\\fB" substr(word, RSTART, RLENGTH) "\\fR"
    for (word = done word; index(word, "`"); is_quoting = !is_quoting)
        sub(/`/, is_quoting ? "\\fR" : "\\fI", word)
    return word
}

function put_text(text,    words, count, i, line, word) {
    count = split(text, words, " ")
    for (i = 1; i <= count; i++) {
        word = marked(words[i])
        if (line != "" && length(line word) > 76) {
            print line
            line = ""
        }
        line = line (line == "" ? "" : " ") word
    }
    if (line != "")
        print line
}

function put_title(    parts) {
    split(page, parts, ".")
    print ".\\\" Made by the build. See man/Makefile.inc."
    printf ".TH %s %s %s \"fabsync %s\" \"fabsync Manual\"\n", toupper(parts[1]), parts[2], date, version
    print ".nh"
    print ".ad l"
}

# A line of a template.
function put_roff(line) {
    print replaced(line, "@manual@", "\"" escaped(manual) "\"")
}
