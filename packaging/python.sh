#!/bin/sh
# Runs the host's Python with janitor and its libraries on the path.
PROGRAM=/usr/lib/janitor
export PYTHONPATH=$PROGRAM/lib PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1
unset PYTHONHOME
export JANITOR_BUNDLED_BINDINGS=$PROGRAM/bindings
# Where HTCondor's own packages put their bindings. Set it to nothing to use the bundled ones.
ON_HOST='/usr/lib64/python3*/site-packages:/usr/lib/python3/dist-packages'
export JANITOR_HOST_BINDINGS="${JANITOR_HOST_BINDINGS-$ON_HOST}"

# The system's own Python comes first. EL9's is too old, so there janitor needs a second one.
for name in "$(basename "$(readlink -f /usr/bin/python3)")" @PYTHONS@; do
    case " @PYTHONS@ " in
        *" $name "*) [ ! -x "/usr/bin/$name" ] || exec "/usr/bin/$name" "$@" ;;
    esac
done
echo "janitor: Install one of these in /usr/bin: @PYTHONS@" >&2
exit 1
