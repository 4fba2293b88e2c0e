# build.sh gathers the files, and defines payload and the macros that begin with janitor_.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.xzdio

Name:           janitor
Version:        %{janitor_version}
Release:        %{janitor_release}
Summary:        Looks after the spool of an HTCondor access point
# These are the main licences of the bundled code. The file named copyright lists them all.
License:        Apache-2.0 AND MIT AND BSD-2-Clause AND BSD-3-Clause AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND OpenSSL
Group:          System Environment/Daemons
# The bundled libraries are private, so the package must not offer them to others.
AutoReqProv:    no
Requires:       (python3.12 or python3.11 or python3.13 or python3.14)
Requires:       libc.so.6(GLIBC_2.28)(64bit)
Requires:       libexpat.so.1()(64bit)
Requires:       libgcc_s.so.1()(64bit)
Requires:       libstdc++.so.6()(64bit)
Requires:       libz.so.1()(64bit)
Requires:       /usr/bin/flock coreutils diffutils findutils grep sed
Recommends:     logrotate

%description
janitor shows who fills the spool, frees what is safe, and keeps the spool
from filling. Its service starts in dry-run, and never holds or removes a job.

%prep

%build

%install
cp -a %{payload}/. %{buildroot}

# After the old version's files have gone, so that the service restarts with only the new ones.
%posttrans
/usr/share/janitor/packaging/installer/package.sh configure

%preun
if [ "$1" = 0 ]; then
    /usr/share/janitor/packaging/installer/package.sh remove
fi

%postun
if [ "$1" = 0 ]; then
    # rpm renames an edited configuration, and a later install would then begin with the defaults.
    if [ -e /etc/janitor/janitor.toml.rpmsave ]; then
        mv -n /etc/janitor/janitor.toml.rpmsave /etc/janitor/janitor.toml
    fi
    if [ -d /run/systemd/system ]; then
        systemctl daemon-reload || true
    fi
fi

%files
%dir /etc/janitor
%config(noreplace) /etc/janitor/janitor.toml
%config(noreplace) /etc/logrotate.d/janitor
/usr/bin/janitor
/usr/sbin/janitor-setup
/usr/lib/janitor
/usr/lib/systemd/system/janitor.service
/usr/lib/systemd/system/janitor@.service
/usr/share/janitor
/usr/share/bash-completion/completions/janitor
/usr/share/fish/vendor_completions.d/janitor.fish
/usr/share/zsh/site-functions/_janitor
/usr/share/man/man8/*
%dir /usr/share/doc/janitor
%doc /usr/share/doc/janitor/*.md
%doc /usr/share/doc/janitor/docs
%license /usr/share/doc/janitor/copyright
%license /usr/share/doc/janitor/licenses

%changelog
* %{janitor_date} The developers of janitor - %{janitor_version}-%{janitor_release}
- See CHANGELOG.md.
