# `build` fills in the variables, and runs nFPM where it has laid out the files.
name: tessel
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
maintainer: Tessel
description: |-
  GPU scheduler for the terminal
  Tessel runs jobs on whole GPUs, MIG instances or shards, on one machine or a
  small cluster, and has the kernel fence each job to its own.
contents:
  - {src: tree/bin/tessel, dst: /usr/bin/tessel}
  - {src: tree/bin/tessel-launch, dst: /usr/bin/tessel-launch}
  - {src: tree/lib/tessel, dst: /usr/lib/tessel, type: tree}
  - {src: tree/share/tessel, dst: /usr/share/tessel, type: tree}
  - {src: tree/share/doc/tessel, dst: /usr/share/doc/tessel, type: tree}
  # These folders are other packages', so only the files are listed.
  - {src: tree/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: tree/lib/sysusers.d/*, dst: /usr/lib/sysusers.d/}
  - {src: tree/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: tree/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: tree/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: tree/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: tree/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  # It is named to run last. A link goes when the package does, which a configuration file would not.
  - {src: /usr/share/tessel/profile.sh, dst: /etc/profile.d/zz-tessel-job.sh, type: symlink}
  - {dst: /etc/tessel, type: dir}
scripts:
  postinstall: scripts/postinstall
  preremove: scripts/preremove
  postremove: scripts/postremove
deb:
  compression: gzip
overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})"]
  rpm:
    depends: ["glibc >= ${GLIBC}"]
