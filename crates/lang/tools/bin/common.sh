# shellcheck shell=sh
# Shared by the wrappers in this folder, which stand in front of the real programs on PATH.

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

# Only the outermost runner reports. One that a test starts is that test's business.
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

# Runs a command, copies its output to $report, marks the report as finished, and exits like the command.
record() {
    { "$@" 2>&1; echo $? >"$report.status"; } | tee -a "$report"
    read -r status <"$report.status"
    # Of a flood of output, only the lines that say how tests ended are needed.
    if [ "$(wc -c <"$report")" -gt 8000000 ]; then
        results='test [^ ].* \.\.\. [a-zA-Z]*|^(ok|FAILED|ignored|failures:)$|^running [0-9]+ test.*|^test result: .*|^ +(Running|Doc-tests) .*'
        results="$results"'|^error: (doc)?test failed.*|^FAIL.*|^\{"Time":"[^"]*","Action":"(run|pass|fail|skip)".*|^\{"Time.*"Output":"(panic|fatal error): .*'
        { head -c 4000000 "$report" | sed '$d'; tail -n "+$(($(head -c 4000000 "$report" | wc -l) + 1))" "$report" | LC_ALL=C grep -aoE "$results"; } >"$report.short"
        mv "$report.short" "$report"
    fi
    printf '\nproofbox: finished\n' >>"$report"
    exit "${status:-1}"
}
