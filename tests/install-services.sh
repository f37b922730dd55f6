#!/bin/bash
# Install the servers and programs that the tests start for themselves, on Debian 12.
set -euo pipefail

packages=(
  chromium chromium-headless-shell firefox-esr fonts-dejavu-core fonts-liberation
  environment-modules
  gcc libc6-dev libopenmpi-dev openmpi-bin
  curl git iproute2 jq procps util-linux
  gridengine-client gridengine-exec gridengine-master
  libpam-oath oathtool openssh-client openssh-server
  nginx-light
  munge slurm-client slurmctld slurmd slurmdbd mariadb-server-core
  lua5.3 lua-filesystem lua-json lua-posix lua-term tcl
  locales tcsh
  postgresql redis-server
  python3 python3-numpy
  shellcheck
)
horovod=${QBOARD_TEST_HOROVOD:-/opt/qboard-test/horovod}
training=${QBOARD_TEST_TRAINING:-/opt/qboard-test/training}
lmod=${QBOARD_TEST_LMOD:-/opt/qboard-test/lmod}
policy=/usr/sbin/policy-rc.d

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo --preserve-env "$@"; fi
}

install_packages() {
  local package absent=()
  for package in "${packages[@]}"; do
    if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
      absent+=("$package")
    fi
  done
  [ "${#absent[@]}" != 0 ] || return 0

  # Debian starts a daemon as it installs it, unless this program says no.
  if [ ! -e "$policy" ]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod 755 "$policy"
  fi
  echo 'gridengine-common shared/gridengineconfig boolean false' | as_root debconf-set-selections
  as_root apt-get update -q
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q -y --no-install-recommends "${absent[@]}"
}

# Its package conflicts with environment-modules.
unpack_lmod() (
  [ ! -d "$lmod" ] || return 0
  cd "$(mktemp -d)"
  as_root apt-get update -q
  apt-get download lmod
  umask 022
  as_root mkdir -p "${lmod%/*}"
  as_root dpkg -x lmod_*.deb "$lmod"
  rm -r "$PWD"
)

install_horovod() {
  [ ! -x "$horovod/bin/horovodrun" ] || return 0
  local micromamba
  if ! micromamba=$(command -v micromamba); then
    echo "Horovod was not installed, so its tests will skip: it needs micromamba on PATH." >&2
    echo "Install micromamba and run this again, or set QBOARD_TEST_HOROVOD to an environment." >&2
    return 0
  fi
  # The package cache is hard-linked into the environment, which an ordinary user must read.
  umask 022
  as_root "$micromamba" create --yes --quiet --root-prefix "$horovod.cache" --prefix "$horovod" \
    --override-channels --channel conda-forge \
    'horovod=0.28.1=cpu_mpi_mpich*' 'pytorch=2.1.*=cpu*' 'numpy<2' tensorboard
  as_root rm -rf "$horovod.cache"
}

install_training_libraries() {
  local requirements
  requirements=$(dirname "$0")/training-requirements.txt
  ! cmp -s "$requirements" "$training/requirements.txt" || return 0
  # On Debian's Python, which the test cluster's ordinary user can run.
  umask 022
  as_root /usr/bin/python3 -m venv --clear --without-pip "$training"
  as_root "$(command -v python3)" -m pip --python "$training/bin/python" install \
    --quiet --no-deps --no-compile --requirement "$requirements"
  as_root cp "$requirements" "$training/requirements.txt"
}

install_packages
unpack_lmod
install_horovod
install_training_libraries
