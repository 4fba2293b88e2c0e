# What install.sh and uninstall.sh share.
# shellcheck shell=sh disable=SC2034

# A venv cannot be moved, so each install builds its own and LINK names the one in use.
LINK=/opt/janitor
VENVS=/opt/janitor-venvs
COMMAND=/usr/local/bin/janitor
CONFIG=/etc/janitor/janitor.toml
UNIT=/usr/local/lib/systemd/system/janitor.service
DROP_INS=/etc/systemd/system/janitor.service.d
SITE_DROP_IN=$DROP_INS/10-installer.conf
FRAGMENT=99-janitor.conf
MANUAL=/usr/local/share/man/man8/janitor.8
BASH_COMPLETION=/usr/local/share/bash-completion/completions/janitor
ZSH_COMPLETION=/usr/local/share/zsh/site-functions/_janitor
FISH_COMPLETION=/usr/local/share/fish/vendor_completions.d/janitor.fish

# A CONDOR_CONFIG given once holds for later upgrades and the uninstall.
if [ -f "${CONDOR_CONFIG:-}" ]; then
    CONDOR_CONFIG=$(realpath -s -- "$CONDOR_CONFIG")
elif [ -z "${CONDOR_CONFIG+given}" ] && [ -r "$LINK/share/condor-config" ]; then
    CONDOR_CONFIG=$(cat "$LINK/share/condor-config")
fi
if [ -n "${CONDOR_CONFIG:-}" ]; then export CONDOR_CONFIG; else unset CONDOR_CONFIG; fi

say() { printf '%s\n' "$*"; }

die() {
    say "janitor: $*" >&2
    exit 1
}

require_root() {
    [ "$(id -u)" = 0 ] || die "This needs root. Run: sudo make $1"
}

has_systemd() { [ -d /run/systemd/system ]; }

# Empty if it is not set, or if there is no HTCondor to ask.
condor_setting() { condor_config_val "$1" 2>/dev/null || true; }

# Where the fragment belongs: the last LOCAL_CONFIG_DIR, since a later one could override it.
# Empty if HTCondor reads no such directory.
fragment_path() {
    if [ -z "$(condor_setting SPOOL)" ]; then
        say "/etc/condor/config.d/$FRAGMENT"
    else
        condor_setting LOCAL_CONFIG_DIR | tr ', ' '[\n*]' | sed -n "\|^/|s|/*\$|/$FRAGMENT|p" |
            tail -n 1
    fi
}

# Whether the file differs both from this version's fragment and from the one in the given venv.
fragment_is_edited() {
    ! cmp -s "$1" "$SOURCE/config/$FRAGMENT" && ! cmp -s "$1" "$2/share/$FRAGMENT"
}

lock() {
    mkdir -p "$VENVS"
    exec 9<"$VENVS"
    flock -n 9 || die "Another install or uninstall is running. Try again when it is done."
}
