# shellcheck shell=sh
# Shared by all wrappers, which stand in front of the real programs on PATH.

tools=/proofbox/tools
out=/proofbox/out
# Says which tests to run, and in which order, if not all of them in their own.
# shellcheck disable=SC2034
select=/proofbox/select

# Sets $real to the next program of that name on PATH.
find_real() {
    real=
    old_ifs=$IFS
    IFS=:
    for folder in $PATH; do
        if [ "$folder" != "$tools/bin" ] && [ -f "$folder/$1" ] && [ -x "$folder/$1" ]; then
            real=$folder/$1
            break
        fi
    done
    IFS=$old_ifs
    [ -n "$real" ]
}

need_real() {
    find_real "$1" || {
        echo "proofbox: $1 is not installed on this machine, or is not on PATH" >&2
        exit 127
    }
}

# Sets $real to a package manager. If the machine lacks it, the wrapper's `install_in FOLDER` installs it in the layer.
find_or_install() {
    own=$HOME/.proofbox/$1
    if [ ! -x "$own/bin/$1" ]; then
        find_real "$1" && return
        echo "proofbox: this machine has no $1, so it is installed for this project" >&2
        install_in "$own" >&2 || exit 127
    fi
    real=$own/bin/$1
}

# Takes back proofbox's variables from the nearest ancestor process that has them. turbo, tox and `env -i` drop them.
# It does nothing outside the test command, or below a runner that already reports.
restore_variables() {
    [ -f "$out/parts" ] || return 0
    pid=$PPID
    while [ "$pid" -gt 1 ] && [ -r "/proc/$pid/environ" ]; do
        for file in "$out"/*-"$pid".*; do [ ! -e "$file" ] || return 0; done
        variables=$(tr '\0' '\n' <"/proc/$pid/environ" | grep -aE '^PROOFBOX_(REPORT|JUNIT|TASKS)=[^ ]*$')
        case $variables in
            *PROOFBOX_REPORT=wanted*)
                # shellcheck disable=SC2086,SC2163 # Each line is one assignment.
                export $variables
                return 0
                ;;
            *PROOFBOX_REPORT=*) return 0 ;;
        esac
        read -r stat <"/proc/$pid/stat" || return 0
        stat=${stat##*) ? }
        pid=${stat%% *}
    done
}

# Only the outermost runner reports. A runner that a test starts is left alone.
should_report() {
    [ -n "${PROOFBOX_REPORT+set}" ] || restore_variables 2>/dev/null
    [ "${PROOFBOX_REPORT-}" = wanted ]
}

# Sets $report to a new file whose name sorts after those of earlier runners.
begin_report() {
    report=$out/$(date +%s%N)-$$.$1
    : >"$report"
    export PROOFBOX_REPORT="$report"
}

# append_junit_files GLOB: adds to $report the XML files below this folder that were written since it began, each after
# a line of its own. Fails if one of them has a failed test.
append_junit_files() {
    find . -type f -path "$1" -newer "$report" | LC_ALL=C sort >"$report.files"
    while read -r file; do
        printf '\nproofbox: junit\n'
        cat "$file"
    done <"$report.files" >>"$report"
    ! grep -aqE '^ *<(failure|error)[ >/]' "$report"
}

# record PATTERN COMMAND...: runs the command, copies its output to $report, marks the report as finished, and exits
# like the command. PATTERN matches the lines that say how tests ended.
record() {
    result_lines=$1
    shift
    { "$@" 2>&1; echo $? >"$report.status"; } | tee -a "$report"
    read -r status <"$report.status"
    # Very long output is cut down to those lines.
    if [ "$(wc -c <"$report")" -gt 8000000 ]; then
        { head -c 4000000 "$report" | sed '$d'; tail -n "+$(($(head -c 4000000 "$report" | wc -l) + 1))" "$report" | LC_ALL=C grep -aoE "$result_lines"; } >"$report.short"
        mv "$report.short" "$report"
    fi
    printf '\nproofbox: finished\n' >>"$report"
    exit "${status:-1}"
}
