#!/bin/sh
# Installed as janitor-setup: looks after an installation, with no need of its source.
set -eu
umask 022
SOURCE=/usr/share/janitor
unset CONDOR_CONFIG
# shellcheck source=packaging/installer/common.sh
. "$SOURCE/packaging/installer/common.sh"

usage() {
    printing cat <<'TEXT'
Usage: janitor-setup COMMAND

  add NAME [--condor-config FILE] [--local-name LOCAL]
               Run janitor@NAME, in dry-run, for another schedd on this host:
               one with its own configuration, such as an HTCondor-CE, or one
               with a local name under the same master.
  remove NAME  Stop janitor@NAME for good. Its files stay.
  refresh      Read HTCondor's paths again, and restart the running services.
  uninstall    Remove janitor and its services, but no data. For a package,
               use apt or dnf instead.
TEXT
}

misused() {
    usage >&2
    exit 2
}

require_name() {
    case $1 in
        janitor) die "The name janitor belongs to the first schedd's service. Choose another." ;;
        '' | -* | *[!A-Za-z0-9_-]*) die "A name takes letters, digits, - and _, unlike '$1'." ;;
    esac
}

free_port() {
    port=9818
    while grep -qs "^[^#]*:${port}[\"']" "$CONFIGS"/*.toml; do port=$((port + 1)); done
    say "$port"
}

write_configuration() {
    port=$(free_port)
    sed -e "s|^# state_dir = .*|state_dir = \"$STATE\"|" \
        -e "s|^listen = .*|listen = \"127.0.0.1:$port\"|" \
        -e "/^# After a change/s|check \(.*\)|check --config $CONFIG \1@$name|" \
        -e "${CONDOR_CONFIG:+s|^# condor_config = .*|condor_config = \"$CONDOR_CONFIG\"|}" \
        -e "${LOCAL_NAME:+s|^local_name = .*|local_name = \"$LOCAL_NAME\"|}" \
        "$SOURCE/config/janitor.toml" >"$CONFIG"
    say "Wrote $CONFIG: dry-run, with metrics on port $port."
}

require_unwatched_spool() {
    # Without these, the name would stand for the first schedd.
    for setting in ${LOCAL_NAME:+"$LOCAL_NAME.SPOOL" "$LOCAL_NAME.SCHEDD_ADDRESS_FILE"}; do
        [ -n "$(condor_setting "$setting")" ] ||
            die "HTCondor's configuration has no $setting. Correct the local name, or set that."
    done
    [ -d "$spool" ] || die "That schedd's SPOOL was not found. See what condor_config_val says."
    for other in $(instances); do
        [ "$other" != "$name" ] || continue
        watched=$(use_instance "$other" && readlink -m -- "${spool:-/}")
        [ "$watched" != "$(readlink -m -- "$spool")" ] ||
            die "$spool already has a janitor: see $CONFIGS/$other.toml."
    done
}

add() {
    name=$1 file='' local_name=''
    shift
    while [ $# -gt 0 ]; do
        [ $# -ge 2 ] || misused
        case $1 in
            --condor-config) file=$(realpath -s -- "$2") ;;
            --local-name) local_name=$2 ;;
            *) misused ;;
        esac
        shift 2
    done
    name_instance "$name"
    if [ -e "$CONFIG" ]; then
        [ -z "$file$local_name" ] || die "$CONFIG exists. To use it, give the name alone."
        use_instance "$name"
    else
        [ -n "$file$local_name" ] || die "Say which schedd: --condor-config or --local-name."
        [ -z "$file" ] || [ -f "$file" ] || die "$file is no file."
        file=${file:-$(use_instance janitor && say "${CONDOR_CONFIG:-}")}
        case $local_name in *[!A-Za-z0-9_]*) die "'$local_name' is no local name." ;; esac
        case $file in *[\"\\\|\&]*) die "That path needs quoting: write $CONFIG by hand." ;; esac
        use_schedd "$file" "$local_name"
    fi
    require_unwatched_spool
    [ -e "$CONFIG" ] || write_configuration
    label_state
    install_fragment "$PROGRAM"
    write_drop_in
    restart "$SERVICE" ||
        die "$SERVICE did not start; its log is above. Fix the cause: janitor-setup add $name"
    systemctl enable --quiet "$SERVICE"
    say "Running: $SERVICE, for $spool."
    say "Next: janitor check --config $CONFIG"
}

remove() {
    instances | grep -qx -- "$1" || die "There is no janitor@$1."
    use_instance "$1"
    stop_instance
    remove_instance
    systemctl daemon-reload
    report_quarantines "$(quarantines "$spool")"
    say "Removed $SERVICE."
}

refresh() {
    for name in $(instances); do
        use_instance "$name"
        write_drop_in
        ! systemctl is-active --quiet "$SERVICE" || set -- "$@" "$SERVICE"
    done
    restart "$@" || die "A service did not start; its log is above."
    say "Restarted: ${*:-none was running}."
}

case ${1:-}:$# in
    -h:1 | --help:1) usage ;;
    add:[2-6] | remove:2)
        require_root
        require_name "$2"
        lock
        "$@"
        ;;
    refresh:1)
        require_root
        lock
        refresh
        ;;
    uninstall:1)
        refuse_beside_package
        exec sh "$SOURCE/packaging/installer/uninstall.sh"
        ;;
    *) misused ;;
esac
