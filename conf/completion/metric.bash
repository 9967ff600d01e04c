# shellcheck shell=bash
# Completion for metric and its programs: commands, options, and the names of metrics, from the source that the
# command line gives. What a program takes is read from its --help.

# Adds those of the lines on standard input that begin with the current word. They may come from another host, so they
# never pass through compgen -W, which would expand them.
_metric_offer() {
    local line
    while IFS= read -r line; do
        [[ $line == "$cur"* && $line =~ ^[[:alnum:]_.:-]+$ ]] && COMPREPLY+=("$line")
    done
}

# One level of the tree at a time, as with folders.
_metric_names() {
    _metric_offer < <(timeout 3 "$metric" pminfo "${source[@]}" 2>/dev/null </dev/null |
        awk -v skip="${#cur}" '{ dot = index(substr($0, skip + 1), "."); name = dot ? substr($0, 1, skip + dot) : $0 }
                               !seen[name]++ { print name }')
    if [[ ${COMPREPLY[0]-} == *. ]]; then compopt -o nospace; fi
}

# Sets `takes` to what the help calls the argument of this option, or to nothing.
_metric_takes() {
    local pattern=$'\n'" +(-., )?$1(, --[a-z-]+)? ([A-Z][^ ]*)"
    takes=
    if [[ $1 =~ ^(-[[:alnum:]]|--[a-z-]+)$ && $help =~ $pattern ]]; then takes=${BASH_REMATCH[3]}; fi
}

# Reads the words before the current one into `command`, `help`, `source`, `operands` and `takes`.
_metric_read_line() {
    local at word option
    for ((at = 1; at < cword; at++)); do
        word=${words[at]}
        if [[ $takes ]]; then
            case $option in
            -h | --host | -a | --archive | --*-file | --derived) source+=("$option" "${word/#\~\//$HOME/}") ;;
            esac
            takes=
        elif [[ $word == -* ]]; then
            case $word in
            -L | --local | --no-verify | --host=* | --archive=* | -[ha]?*) source+=("$word") ;;
            esac
            option=$word
            _metric_takes "$word"
        elif [[ $command == metric ]]; then
            command=$word
            help=$("$metric" "$command" --help 2>/dev/null </dev/null)
        else
            operands+=("${word/#\~\//$HOME/}")
        fi
    done
}

_metric_commands() {
    local name folder
    folder=$(dirname "$(realpath "$(type -P "$metric")")")
    echo dmcache
    for name in @PROGRAMS@ metric-top; do
        if [[ -x $folder/$name ]]; then echo "${name#metric-}"; fi
    done
}

_metric_operand() {
    local usage=${help%%$'\n'*}
    if [[ $command == metric ]]; then
        _metric_offer < <(_metric_commands)
    elif [[ $usage != *METRIC* || (${#operands[@]} == 0 && $usage =~ \]\ (ARCHIVE|FOLDER)\ ) ]]; then
        _filedir
    elif [[ $usage == *:REPORT* && $cur == :* ]]; then
        _metric_offer < <("$metric" "$command" --list 2>/dev/null | awk '{ print $1 }')
        __ltrim_colon_completions "$cur"
    else
        if [[ $usage == *"] ARCHIVE "* ]]; then source+=(-a "${operands[0]}"); fi
        _metric_names
    fi
}

_metric() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword
    _init_completion -n := || return
    local command=${1##*/} metric=metric help takes='' source=() operands=()
    if [[ $1 == */* ]]; then metric=${1%/*}/metric && metric=${metric/#\~\//$HOME/}; fi
    help=$("${1/#\~\//$HOME/}" --help 2>/dev/null </dev/null)
    _metric_read_line

    case $takes in
    FILE | FOLDER | ARCHIVE) _filedir ;;
    HOST) _known_hosts_real -- "$cur" ;;
    METRIC) _metric_names ;;
    FORMAT) if [[ $prev == --format ]]; then _metric_offer <<<$'text\ncsv\njson'; fi ;;
    ?*) ;;
    *)
        if [[ $cur == -* ]]; then
            _metric_offer < <(sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
        else
            _metric_operand
        fi
        ;;
    esac
    return 0
}

# Only the name that it was loaded for, since the others may be PCP's.
complete -F _metric metric metricd "${BASH_SOURCE[0]##*/}"
