# Makes a page of section 3 from fabsync.h and a template, given in that order.
#
# A template is roff. Its line "@part TITLE: SUMMARY" becomes the page's name and synopsis, and
# "@declarations" all that the header has under that title. "@opening" is the header's first comment.
# With -v links=1, it prints only the names that lead to the page.

function comment_text(text) {
    sub(/^ *\/?\*+ ?/, "", text)
    sub(/ *\*\/$/, "", text)
    return text
}

function add(kind, code) {
    count++
    kinds[count] = kind
    codes[count] = code
    comments[count] = comment
    parts[count] = part
    comment = ""
}

function name_of(code) {
    match(code, /fabsync_[a-z_]+(\(|;| \{)/)
    code = substr(code, RSTART, RLENGTH)
    sub(/[^a-z_]+$/, "", code)
    return code
}

# A field or a constant, whose comment is before it or beside it.
function add_member(line,    at) {
    if ((at = index(line, "/*")) > 0) {
        comment = comment " " comment_text(substr(line, at))
        line = substr(line, 1, at - 1)
    }
    gsub(/^ +|[,; ]+$/, "", line)
    add("member", line)
}

function read_header(line) {
    if (line ~ /^\/\* ---- /) {
        part = substr(line, 9, length(line) - 16)
    } else if (line ~ /clang-format/) {
        return
    } else if (is_in_comment || line ~ /^ *\/\*/) {
        is_in_comment = line !~ /\*\/$/
        line = comment_text(line)
        comment = comment (line == "" ? "\n" : " " line)
    } else if (line ~ /^#ifndef FABSYNC_H/) {
        opening = comment
        comment = ""
    } else if (line ~ /^#define FABSYNC_[A-Z]+_/) {
        is_in_macro = line ~ /\\$/
        add("macro", is_in_macro ? $2 : $2 " " $3)
    } else if (is_in_macro || line ~ /^(#|extern|$)/) {
        is_in_macro = is_in_macro && line ~ /\\$/
    } else if (line ~ /^\}/) {
        is_in_braces = 0
    } else if (is_in_braces) {
        add_member(line)
    } else if (line ~ /\{$/) {
        add(line ~ /^enum/ ? "enum" : "type", line)
        is_in_braces = 1
    } else if ((code = code (code == "" ? "" : "\n") line) ~ /;$/) {
        add(code ~ /^typedef/ ? "type" : "call", code)
        code = ""
    }
}

# Breaks after commas, to fit a terminal.
function put_code(text,    pieces, total, i, line) {
    gsub(/\n */, " ", text)
    total = split(text, pieces, ", ")
    for (i = 1; i <= total; i++) {
        if (i > 1 && length(line pieces[i]) > 68) {
            print marked_code(line ",")
            line = "        " pieces[i]
        } else {
            line = line (i > 1 ? ", " : "") pieces[i]
        }
    }
    print marked_code(line)
}

function marked_code(line) {
    line = escaped(line)
    sub(/fabsync_[a-z_]+\(/, "\\fB&", line)
    return replaced(line, "(", "\\fR(")
}

function put_comment(text, between,    paragraphs, total, i) {
    total = split(text, paragraphs, "\n")
    for (i = 1; i <= total; i++) {
        if (i > 1)
            print between
        put_text(paragraphs[i])
    }
}

function put_head(summary,    i, own, names) {
    names = own = substr(page, 1, length(page) - 2)
    for (i = 1; i <= count; i++)
        if (parts[i] == title && kinds[i] == "call" && name_of(codes[i]) != own)
            names = names ",\n" name_of(codes[i])
    put_title()
    print ".SH NAME\n" names "\n\\- " summary
    print ".SH SYNOPSIS\n.nf\n.B #include <fabsync.h>"
    for (i = 1; i <= count; i++) {
        if (parts[i] == title && kinds[i] == "call") {
            print ".PP"
            put_code(codes[i])
        }
    }
    print ".fi\n.PP\nBuild with\n.BR \"pkg\\-config \\-\\-cflags \\-\\-libs fabsync\" ."
}

function put_declaration(i) {
    if (comments[i] == "" && codes[i] ~ /^typedef struct .*;$/)
        return
    if (kinds[i] == "call" && comments[i] == "")
        fail(name_of(codes[i]) "() has no comment in fabsync.h; say there what it does")
    if (kinds[i] == "member" || kinds[i] == "macro") {
        print ".TP"
        print "\\fB" escaped(codes[i]) "\\fR"
    } else if (kinds[i] == "enum") {
        print ".SS Constants"
    } else {
        print ".SS " name_of(codes[i]) (kinds[i] == "call" ? "()" : "")
    }
    if (kinds[i] == "type" && codes[i] ~ /\(/) {
        print ".nf"
        put_code(codes[i])
        print ".fi\n.PP"
    }
    put_comment(comments[i], kinds[i] == "member" ? ".IP" : ".PP")
}

NR == FNR {
    read_header($0)
    next
}

/^@part / {
    title = substr($0, 7, index($0, ":") - 7)
    for (i = 1; i <= count; i++) {
        is_known = is_known || parts[i] == title
        if (links && parts[i] == title && kinds[i] ~ /call|type/ && name_of(codes[i]) ".3" != page)
            print name_of(codes[i]) ".3"
    }
    if (!is_known)
        fail("fabsync.h has no part called \"" title "\"")
    if (links)
        exit
    put_head(substr($0, index($0, ":") + 2))
    next
}

/^@opening$/ {
    put_comment(opening, ".PP")
    next
}

/^@declarations$/ {
    for (i = 1; i <= count; i++)
        if (parts[i] == title)
            put_declaration(i)
    next
}

{ put_roff($0) }
