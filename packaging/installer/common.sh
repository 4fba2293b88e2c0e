# What the scripts in this directory share. Each sets SOURCE before it reads this file.
# shellcheck shell=sh disable=SC2034

CONFIGS=/etc/janitor
FRAGMENT=99-janitor.conf
ROTATION=/etc/logrotate.d/janitor
SELINUX_MODULE=janitor_audit_log

# Where the packages put janitor. The units and setup.sh are written for these paths.
PACKAGED_PROGRAM=/usr/lib/janitor
PACKAGED_SOURCE=/usr/share/janitor

# Where install.sh puts it. A venv cannot be moved, so each install builds its own, and LINK names
# the one in use.
LINK=/opt/janitor
VENVS=/opt/janitor-venvs
COMMAND=/usr/local/bin/janitor
SETUP=/usr/local/sbin/janitor-setup
UNIT=/usr/local/lib/systemd/system/janitor.service
TEMPLATE=/usr/local/lib/systemd/system/janitor@.service
MANUAL=/usr/local/share/man/man8/janitor.8
BASH_COMPLETION=/usr/local/share/bash-completion/completions/janitor
ZSH_COMPLETION=/usr/local/share/zsh/site-functions/_janitor
FISH_COMPLETION=/usr/local/share/fish/vendor_completions.d/janitor.fish

is_packaged() { [ "$SOURCE" = "$PACKAGED_SOURCE" ]; }

if is_packaged; then
    PROGRAM=$PACKAGED_PROGRAM LOCK=$PACKAGED_PROGRAM MEMORY=$CONFIGS/condor-config-path
else
    PROGRAM=$LINK LOCK=$VENVS MEMORY=$LINK/share/condor-config
fi

# A CONDOR_CONFIG given once holds for later upgrades and the uninstall.
REMEMBERED=${CONDOR_CONFIG:-}
if [ -f "$REMEMBERED" ]; then
    REMEMBERED=$(realpath -s -- "$REMEMBERED")
elif [ -z "${CONDOR_CONFIG+given}" ] && [ -r "$MEMORY" ]; then
    REMEMBERED=$(cat "$MEMORY")
fi

# Runs a command that prints. A reader that closes the pipe, such as head, must not end the script.
printing() { ("$@") || [ $? = 141 ]; }

say() { printing printf '%s\n' "$*"; }

die() {
    say "janitor: $*" >&2
    exit 1
}

require_root() { [ "$(id -u)" = 0 ] || die "This needs root. Run it with sudo."; }

has_systemd() { [ -d /run/systemd/system ]; }

refuse_beside_package() {
    [ ! -x "$PACKAGED_PROGRAM/bin/janitor" ] ||
        die "janitor is installed as a package here. Upgrade or remove it with apt or dnf."
}

# Takes the source, the target and perhaps a mode. A target that is already right is not touched.
put() { cmp -s "$1" "$2" || install -D -m "${3:-0644}" "$1" "$2"; }

lock() {
    mkdir -p "$LOCK"
    exec 9<"$LOCK"
    flock -n 9 || die "Another install or uninstall is running. Try again when it is done."
}

# An instance is the janitor of one schedd. The first is called janitor.
name_instance() {
    CONFIG=$CONFIGS/$1.toml
    if [ "$1" = janitor ]; then
        SERVICE=janitor.service STATE=/var/lib/janitor
    else
        SERVICE=janitor@$1.service STATE=/var/lib/janitor-$1
    fi
    DROP_INS=/etc/systemd/system/$SERVICE.d
    SITE_DROP_IN=$DROP_INS/10-installer.conf
}

# The first, and each other that was set up, be it by janitor-setup or by hand.
instances() (
    say janitor
    for file in "$CONFIGS"/*.toml; do
        name=$(basename "$file" .toml)
        [ -f "$file" ] && [ "$name" != janitor ] || continue
        name_instance "$name"
        if [ -f "$SITE_DROP_IN" ] || is_in_use; then say "$name"; fi
    done
)

is_in_use() {
    systemctl is-enabled --quiet "$SERVICE" 2>/dev/null ||
        systemctl is-active --quiet "$SERVICE" 2>/dev/null
}

# A key of the instance's configuration. Empty if that is missing or bad, which the service reports.
# Any other failure is fatal, because an empty answer would switch off the callers' safety checks.
configured() {
    [ -e "$CONFIG" ] || return 0
    if [ ! -x "$PROGRAM/bin/python" ]; then
        # An uninstall must still work.
        say "$CONFIG was not read for $1, because $PROGRAM/bin/python is gone." >&2
        return 0
    fi
    "$PROGRAM/bin/python" -I -B - "$CONFIG" "$1" <<'PYTHON' || die "Cannot read $1 from $CONFIG."
import sys, tomllib

with open(sys.argv[1], "rb") as file:
    try:
        value = tomllib.load(file)
        for part in sys.argv[2].split("."):
            value = value[part]
    except (ValueError, KeyError, TypeError):
        value = ""
print(value)
PYTHON
}

# Makes all that follows speak of this instance and its schedd.
use_instance() {
    name_instance "$1"
    condor_config=$(configured schedd.condor_config) || exit
    schedd_name=$(configured schedd.local_name) || exit
    [ "$1" != janitor ] || condor_config=${condor_config:-$REMEMBERED}
    use_schedd "$condor_config" "$schedd_name"
}

use_schedd() {
    if [ -n "$1" ]; then export CONDOR_CONFIG="$1"; else unset CONDOR_CONFIG; fi
    LOCAL_NAME=$2 stalled=''
    spool=$(ask_condor SPOOL) || [ $? != 124 ] || stalled=yes
    [ -z "$stalled" ] || say "condor_config_val did not answer, so HTCondor's paths are unknown. The
usual cause is a host name that does not resolve. Once it answers, run: janitor-setup refresh" >&2
    fragment=$(fragment_path)
}

# On a host whose name does not resolve, each call would take a minute.
ask_condor() {
    timeout 30 condor_config_val ${LOCAL_NAME:+-local-name "$LOCAL_NAME"} "$1" 2>/dev/null
}

# Empty if it is not set, or if there is no HTCondor to ask.
condor_setting() { [ -n "$stalled" ] || ask_condor "$1" || true; }

# Each file of HTCondor's configuration, the included ones too.
condor_files() { condor_setting -config | sed -n 's|^[[:space:]]*/|/|p'; }

condor_directories() { condor_setting LOCAL_CONFIG_DIR | tr ', ' '[\n*]' | sed -n '\|^/|p'; }

# Where the fragment belongs: the last LOCAL_CONFIG_DIR, since a later one could override it.
# Empty if HTCondor reads no such directory.
fragment_path() {
    if [ -z "$spool" ]; then
        say "/etc/condor/config.d/$FRAGMENT"
    else
        condor_directories | sed -n "\$s|/*\$|/$FRAGMENT|p"
    fi
}

# Whether the file differs both from this version's fragment and from the one in the given venv.
fragment_is_edited() {
    ! cmp -s "$1" "$SOURCE/config/$FRAGMENT" && ! cmp -s "$1" "$2/share/$FRAGMENT"
}

# Takes the venv that wrote the present fragment.
install_fragment() {
    if [ -z "$fragment" ]; then
        say "HTCondor has no LOCAL_CONFIG_DIR. Add this to its configuration, then condor_reconfig:"
        say "    $(grep -v '^#' "$SOURCE/config/$FRAGMENT")"
    elif [ -e "$fragment" ] && fragment_is_edited "$fragment" "$1"; then
        say "Kept $fragment, which was edited."
    elif ! cmp -s "$SOURCE/config/$FRAGMENT" "$fragment"; then
        put "$SOURCE/config/$FRAGMENT" "$fragment"
        say "Wrote $fragment. Run condor_reconfig."
    fi
}

# Also while SELinux is off, as when an image is built, so that the label is there once it is on.
has_selinux_policy() { [ -e /etc/selinux/config ] && command -v semodule >/dev/null; }

install_label() {
    has_selinux_policy || return 0
    semodule -X 200 -i "$SOURCE/packaging/installer/$SELINUX_MODULE.cil" ||
        say "SELinux did not take the label for the audit log, so logrotate may not rotate it." >&2
}

# The directory is made here, because one that a command makes later gets the label of /var/lib.
label_state() {
    has_selinux_policy || return 0
    [ -e "$STATE" ] || mkdir -m 0700 "$STATE"
    restorecon -R "$STATE" || true
}

remove_label() { ! has_selinux_policy || semodule -X 200 -r "$SELINUX_MODULE" 2>/dev/null || true; }

# As one word of a unit file.
quoted() { say "$1" | sed 's/[\\"]/\\&/g; s/%/%%/g; s/.*/"&"/'; }

# What the service must be able to read.
needed_paths() {
    say "$CONFIG"
    say "${CONDOR_CONFIG:-}"
    condor_files
    condor_directories
    for setting in SPOOL FS_LOCAL_DIR SCHEDD_ADDRESS_FILE JOB_QUEUE_LOG; do
        condor_setting "$setting"
    done
}

# A link in a home is hidden as well as a link's target.
needs_homes() {
    needed_paths | while IFS= read -r path; do
        say "$path"
        readlink -m -- "${path:-/}"
    done | grep -Eq '^/(home|root|run/user)/'
}

# What this site needs beyond the shipped unit.
site_settings() {
    case $SERVICE:$spool in
        *: | janitor.service:/var/spool/condor | janitor.service:/var/lib/condor/spool) ;;
        *) say "ReadWritePaths=$(quoted "-$spool")" ;;
    esac
    # A reserve is kept beside the queue's log too.
    queue_log=$(condor_setting JOB_QUEUE_LOG)
    case $queue_log in
        '' | "${spool%/}"/*) ;;
        *) say "ReadWritePaths=$(quoted "-$(dirname -- "$queue_log")")" ;;
    esac
    authentication=$(condor_setting FS_LOCAL_DIR)
    case $authentication in
        '' | /tmp) ;;
        *) say "ReadWritePaths=$(quoted "-$authentication")" ;;
    esac
    if [ "$SERVICE" = janitor.service ] && [ -n "$REMEMBERED" ]; then
        say "Environment=$(quoted "CONDOR_CONFIG=$REMEMBERED")"
    fi
    ! needs_homes || say "ProtectHome=read-only"
}

write_drop_in() {
    # With no HTCondor to ask, what an earlier install learned is the best there is.
    [ -n "$spool" ] || [ ! -f "$SITE_DROP_IN" ] || return 0
    settings=$(site_settings)
    if [ -z "$settings" ]; then
        rm -f "$SITE_DROP_IN"
        return
    fi
    settings=$(
        say "# Every install rewrites this. For your own settings: systemctl edit $SERVICE"
        [ -z "$spool" ] || printf '[Unit]\nRequiresMountsFor=%s\n' "$(quoted "$spool")"
        printf '[Service]\n%s\n' "$settings"
    )
    [ "$settings" != "$(cat "$SITE_DROP_IN" 2>/dev/null)" ] || return 0
    mkdir -p "$DROP_INS"
    say "$settings" >"$SITE_DROP_IN"
    say "Wrote $SITE_DROP_IN for this site's paths."
}

# Takes the names of units. Shows the log of one that does not start.
restart() {
    systemctl daemon-reload || return
    outcome=0
    for unit; do
        systemctl reset-failed "$unit" 2>/dev/null || true
        systemctl restart "$unit" && continue
        journalctl --unit "$unit" --lines 15 --no-pager --output cat >&2 || true
        outcome=1
    done
    return "$outcome"
}

stop_instance() {
    if has_systemd; then
        systemctl stop "$SERVICE" || die "$SERVICE did not stop, so nothing was removed."
        systemctl reset-failed "$SERVICE" 2>/dev/null || true
    fi
    ! command -v systemctl >/dev/null || systemctl disable --quiet "$SERVICE"
}

# What install.sh made, apart from the configuration.
remove_venv_install() {
    [ "$(readlink "$COMMAND")" != "$LINK/bin/janitor" ] || rm "$COMMAND"
    rm -f "$UNIT" "$TEMPLATE" "$SETUP" "$LINK" "$MANUAL" \
        "$BASH_COMPLETION" "$ZSH_COMPLETION" "$FISH_COMPLETION"
    rm -rf "$VENVS"
}

# Its notes and its links to other roots are no user's files.
holds_files() {
    [ -d "$1" ] && [ -n "$(find "$1" -mindepth 1 -maxdepth 1 ! -name notes ! -name roots)" ]
}

# Each quarantine of these spools that holds files, those on alternate roots included.
quarantines() {
    for main; do
        [ -n "$main" ] || continue
        for root in "$main" "$main"/janitor-quarantine/roots/*; do
            if holds_files "$root/janitor-quarantine"; then
                readlink -f "$root/janitor-quarantine"
            fi
        done
    done
}

# Nothing would make use of the reserve once janitor is gone.
release_reserve() {
    [ -d "$spool" ] || return 0
    "$PROGRAM/bin/janitor" reserve release --config "$CONFIG" 2>&1 | grep '^Released' || true
    for file in "$spool/janitor-reserve" \
        "$(dirname -- "$(condor_setting JOB_QUEUE_LOG)")"/janitor-reserve-for-*; do
        [ ! -e "$file" ] || say "Kept the reserve, which you can delete: $file"
    done
}

# Of an instance that has stopped. Its data stays.
remove_instance() {
    release_reserve
    rm -f "$SITE_DROP_IN"
    rmdir "$DROP_INS" 2>/dev/null || true
    [ ! -e "$CONFIG" ] || say "Kept the configuration: $CONFIG"
    [ ! -d "$DROP_INS" ] || say "Kept your drop-ins: $DROP_INS"
    [ ! -d "$STATE" ] || say "Kept the state directory, with any audit log: $STATE"
    condor_files | while IFS= read -r file; do
        if grep -qsi '^[^#]*HOLD_JanitorCeiling' "$file"; then
            say "Nothing updates JanitorSpoolBytes now: take the ceiling out of $file."
            say "    Delete its lines that name JanitorCeiling, and run condor_reconfig."
        fi
        if grep -qsi '^[^#]*REQUIREMENT_JanitorLimits' "$file"; then
            say "The limits end when their figures expire. You can take them out of $file."
        fi
    done
}

report_quarantines() {
    [ -n "$1" ] || return 0
    say "$1" | printing sed 's/^/Kept the quarantine: /'
    say "Nothing purges it now. To free the space, delete it. To restore from it, install again,"
    say "but in dry-run, because a commit purges every entry that has expired."
}
