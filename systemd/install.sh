#!/usr/bin/env bash
# Takes a Jetson from a fresh JetPack to a running line. Run it again to upgrade.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Usage: sudo systemd/install.sh [--source SOURCE] [--bundle NAME] [--weights DIR] [--no-llm] [--kiosk] [--dry-run]
       sudo systemd/install.sh --uninstall [--dry-run]

  --source SOURCE  The camera, as for edge-grade run: csi:0, 0, an RTSP URL... Needed the first time.
  --bundle NAME    standard or starter. A first install takes standard, and an upgrade keeps the line's.
  --weights DIR    A folder with the standard bundle's published weights, so that none are fetched.
  --no-llm         Do not build llama.cpp, the longest step.
  --kiosk          Show the console on this board's screen from the next boot, in place of the desktop.
  --dry-run        Print the steps and change nothing.
  --uninstall      Remove the program and the unit. Settings, key, bundle and records stay.
  --root DIR       For tests: take DIR as /, for the system's programs as well as for files.
END
}

say() { printf '%s\n' "$*" >&2; }
fail() { say "Error: $*"; exit 1; }

source='' root='' bundle='' weights='' with_llm=true with_kiosk=false dry_run=false uninstalling=false bundle_failed=false
while (($#)); do
    case $1 in
    --source=* | --root=* | --bundle=* | --weights=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
    --source) [[ ${2-} ]] || fail "--source needs a value, such as csi:0."; source=$2; shift ;;
    --root) [[ -d ${2-} ]] || fail "--root needs a folder."; root=$(realpath -- "$2"); shift ;;
    --bundle) [[ ${2-} =~ ^(standard|starter)$ ]] || fail "--bundle is standard or starter."; bundle=$2; shift ;;
    --weights) [[ -d ${2-} ]] || fail "--weights needs a folder."; weights=$(realpath -- "$2"); shift ;;
    --no-llm) with_llm=false ;;
    --kiosk) with_kiosk=true ;;
    --dry-run) dry_run=true ;;
    --uninstall) uninstalling=true ;;
    -h | --help) usage; exit ;;
    # The argument is not repeated, since it may be part of a camera's address.
    *) usage >&2; fail "An argument is none of these. Quote a source that has spaces." ;;
    esac
    shift
done

checkout=$(realpath -- "$(dirname -- "${BASH_SOURCE[0]}")/..")
venv=$root/opt/edge-grade
config=$root/etc/edge-grade/config.yaml
state=$root/var/lib/edge-grade
unit=$root/etc/systemd/system/edge-grade.service
kiosk=$root/etc/systemd/system/edge-grade-kiosk.service
sysusers=$root/etc/sysusers.d/edge-grade.conf
tmpfiles=$root/etc/tmpfiles.d/edge-grade.conf
usb_rules=$root/etc/udev/rules.d/70-edge-grade.rules
links=("$root"/usr/local/bin/edge-{grade,export})
cuda=$root/usr/local/cuda
# Not the PATH's: a conda or pyenv Python cannot see JetPack's TensorRT.
python=$root/usr/bin/python3
apt_get=$root/usr/bin/apt-get
systemctl=$root/usr/bin/systemctl
runuser=$root/usr/sbin/runuser
pip=("$venv/bin/python" -m pip)

# Every change to the machine goes through here.
run() {
    say "+ ${*@Q}"
    $dry_run || "$@"
}

as_service() { run "$runuser" -u edge-grade -- env --chdir "$state" "$@"; }

finds() { "$python" -Ic 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$1"; }

read_board() {
    local release=$root/etc/nv_tegra_release pattern='R([0-9]+) \(release\), REVISION: ([0-9]+)'
    [[ -r $release && $(<"$release") =~ $pattern ]] ||
        fail "This is not a Jetson: $release names no release. Elsewhere, use make run."
    l4t=${BASH_REMATCH[1]}
    ((l4t > 36 || (l4t == 36 && BASH_REMATCH[2] >= 4))) ||
        fail "L4T $l4t.${BASH_REMATCH[2]} is too old. Flash JetPack 6.1 or later."
    case $(tr '\0' ' ' <"$root/proc/device-tree/compatible") in
    *nvidia,tegra234*) cuda_architecture=87 ;;  # Orin
    *nvidia,tegra264*) cuda_architecture=110 ;; # Thor
    *) cuda_architecture=native ;;
    esac
}

# The mode sets the GPU's multiprocessors, and engines hold for one number of them.
settle_power_mode() {
    local mode better number answer=y
    [[ ! -e $state/bundle/manifest.json ]] || return 0
    read -r mode better number < <("$python" -IB "$checkout/systemd/power_mode.py" "$root/") || return 0
    say "Power mode $mode holds the GPU back, and a later change has every engine built again."
    say "If the supply and the cooling allow $better, first run: sudo nvpmodel -m $number"
    if [[ -t 0 ]] && ! $dry_run; then
        read -r -p "Install in $mode even so? [y/N] " answer || true
    fi
    [[ $answer == [yY]* ]] || fail "Nothing has changed. Set the power mode, and run this again."
}

install_from_apt() {
    run "$apt_get" update && run env DEBIAN_FRONTEND=noninteractive "$apt_get" install --yes "$@"
}

install_missing() {
    local states
    # shellcheck disable=SC2016
    states=$("$root/usr/bin/dpkg-query" --show --showformat '${db:Status-Status}\n' "$@" 2>&1) || true
    [[ $(sort -u <<<"$states") == installed ]] || install_from_apt --no-install-recommends "$@"
}

install_packages() {
    local packages=()
    finds ensurepip || packages+=(python3-venv)
    finds numpy || packages+=(python3-numpy)
    compgen -G "$root/usr/include/python3*/Python.h" >/dev/null || packages+=(python3-dev)
    [[ -x $root/usr/bin/g++ && -x $root/usr/bin/make ]] || packages+=(build-essential)
    { [[ -x $cuda/bin/nvcc ]] && finds tensorrt && finds cv2; } || packages+=(nvidia-jetpack)
    ((${#packages[@]} == 0)) || install_from_apt "${packages[@]}"
    # WebKit, since Ubuntu's other browsers are snaps, which may not start on JetPack 6.
    ! $with_kiosk || install_missing python3-gi gir1.2-webkit2-4.1 xinit xserver-xorg xserver-xorg-legacy x11-xserver-utils
    install_missing python3-gi gir1.2-aravis-0.8 ||
        say "Warning: Aravis was not installed. Only GigE and USB3 Vision cameras need it."
}

install_program() {
    # JetPack's OpenCV loads only with the major version of numpy that it was built for.
    numpy='numpy<2'
    if ((l4t > 36)) && "$python" -Ic 'import numpy; assert numpy.__version__ >= "2"' 2>/dev/null; then
        numpy=numpy
    fi
    # pip builds in the source's folder, and would leave root's files in the checkout.
    run cp -R "$checkout"/{setup.py,pyproject.toml,README.md,edge,export} "$scratch"
    run "$python" -m venv --system-site-packages "$venv"
    run "${pip[@]}" install --upgrade pip
    # pycuda finds the toolkit by nvcc.
    run env PATH="$cuda/bin:$PATH" "${pip[@]}" install "${scratch}[jetson]" "$numpy"
    run install -m 755 "$checkout/systemd/backoff.sh" "$venv/bin/edge-grade-backoff"
    run mkdir -p "$root/usr/local/bin"
    for link in "${links[@]}"; do
        run ln -sfn "$venv/bin/${link##*/}" "$link"
    done
}

install_llm() {
    local has_cuda='import llama_cpp; assert llama_cpp.llama_supports_gpu_offload()' jobs
    "$venv/bin/python" -Ic "$has_cuda" &>/dev/null && return
    # Each nvcc can take 2 GB, so one for each core would exhaust an 8 GB board.
    jobs=$(awk '/^MemAvailable/ { n = int($2 / 2e6); print (n ? n : 1) }' "$root/proc/meminfo")
    run "${pip[@]}" uninstall --yes llama-cpp-python
    # Without NO_VMM, an Orin can fail to reserve the address space for llama.cpp's pool.
    run env PATH="$cuda/bin:$PATH" CMAKE_BUILD_PARALLEL_LEVEL="$jobs" \
        CMAKE_ARGS="-DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES=$cuda_architecture -DGGML_CUDA_NO_VMM=ON" \
        "${pip[@]}" install --no-cache-dir --no-binary llama-cpp-python "${scratch}[llm]" "$numpy"
}

keep_jetpack_opencv() {
    # setup.py leaves pip's OpenCV out by the kernel's name, which a custom kernel may change.
    if compgen -G "$venv/lib/python3*/site-packages/opencv_python-*" >/dev/null; then
        run "${pip[@]}" uninstall --yes opencv-python
    fi
}

install_settings() {
    run install -D -m 644 "$checkout/systemd/sysusers.conf" "$sysusers"
    run install -D -m 644 "$checkout/systemd/tmpfiles.conf" "$tmpfiles"
    run install -D -m 644 "$checkout/systemd/usb3-vision.rules" "$usb_rules"
    run systemd-sysusers --root "$root/" "$sysusers"
    if [[ ! -e $config ]]; then
        # By the environment, so that a password in the source is not printed with the step.
        LINE_SOURCE=$source run "$venv/bin/python" "$checkout/systemd/first_config.py" "$config" "$state"
    elif [[ $source ]]; then
        say "Kept $config as it is, so --source has no effect. To change the source, edit that file."
    fi
    run systemd-tmpfiles --root "$root/" --create "$tmpfiles"
    run install -D -m 644 "$checkout/systemd/edge-grade.service" "$unit"
}

install_kiosk() {
    run install -m 755 "$checkout/systemd/kiosk.py" "$venv/bin/edge-grade-kiosk"
    run install -D -m 644 "$checkout/systemd/edge-grade-kiosk.service" "$kiosk"
    run "$systemctl" enable edge-grade-kiosk
}

# Asked before the long steps, so that nobody has to sit through them.
offer_standard_bundle() {
    local manifest=$state/bundle/manifest.json answer=''
    [[ ! $bundle && -r $manifest ]] && ! grep -q '"siglip2"' "$manifest" || return 0
    say "This line does not have the standard bundle, which sees real fruit far better than the starter."
    say "It fetches 372 MB once, and takes the place of the line's models, those that you trained too."
    say "edge-export --rollback brings them back."
    if [[ -t 0 ]] && ! $dry_run; then
        read -r -p "Change to it? [y/N] " answer || true
    fi
    if [[ $answer == [yY]* ]]; then
        bundle=standard
    else
        say "The line keeps its bundle. To change, run this again with --bundle standard."
    fi
}

export_bundle() {
    local options=(--from "${bundle:-standard}") file
    if [[ $weights ]]; then
        # The service's user cannot see into a home folder.
        run mkdir -p "$scratch/weights"
        run chmod 755 "$scratch"
        for file in "$weights"/{model.safetensors,siglip2-picture-tower.bin}; do
            [[ ! -e $file ]] || run install -m 644 "$file" "$scratch/weights"
        done
        options+=(--weights "$scratch/weights")
    fi
    as_service XDG_CACHE_HOME="$state/.cache" \
        "$venv/bin/edge-export" --target jetson --out "$state/bundle" "${options[@]}"
}

install_engines() {
    if [[ ! -e $state/bundle/manifest.json ]]; then
        export_bundle
        return
    fi
    # A line that was running starts again even so, and the failure is told at the end.
    [[ ! $bundle ]] || export_bundle || bundle_failed=true
    as_service "$venv/bin/edge-export" --target jetson --refresh --config "$config"
}

# Before anything opens the records, which brings them up to date.
back_up() {
    [[ -e $state/records.sqlite ]] || return 0
    as_service "$venv/bin/edge-grade" backup --state "$state" "$state/backups/$(date -u +%FT%H%M%S).zip" ||
        say "Warning: no backup was made. The records are brought up to date in one step, or not at all."
}

install_line() {
    read_board
    # Only root can see into the settings' folder, and a dry run needs no root.
    [[ $source || -e $config || (-d ${config%/*} && ! -x ${config%/*}) ]] ||
        fail "Name the camera, for example: sudo systemd/install.sh --source csi:0"
    [[ ! $weights || -e $weights/model.safetensors || -e $weights/siglip2-picture-tower.bin ]] ||
        fail "There is no model.safetensors in $weights. docs/bundles.md says where to get it."
    [[ ! -e $kiosk ]] || with_kiosk=true
    settle_power_mode
    offer_standard_bundle
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    trap 'say "Error: the step above failed, and the line may be stopped. Put the cause right, and run this again."' ERR
    set -o errtrace
    install_packages
    [[ ! -e $unit ]] || run "$systemctl" stop edge-grade
    install_program
    if $with_llm && ! install_llm; then
        say "Warning: llama.cpp did not build. Grading does not need it. Run this again to retry."
    fi
    keep_jetpack_opencv
    install_settings
    ! $with_kiosk || install_kiosk
    back_up
    install_engines
    as_service "$venv/bin/edge-grade" check --config "$config" ||
        say "Warning: put the faults above right."
    run "$systemctl" daemon-reload
    run "$systemctl" enable edge-grade
    run "$systemctl" restart edge-grade ||
        fail "The service is installed but did not start, and keeps trying. See: journalctl -u edge-grade"
    ! $bundle_failed || fail "The line runs on its old bundle, since the export above failed."
    $dry_run || say "The line is running. See: systemctl status edge-grade"
}

uninstall_line() {
    [[ ! -e $unit ]] || run "$systemctl" disable --now edge-grade
    if [[ -e $kiosk ]]; then
        run "$systemctl" disable --now edge-grade-kiosk
        run "$systemctl" set-default graphical.target
    fi
    run rm -rf "$venv" "$unit" "$kiosk" "$sysusers" "$tmpfiles" "$usb_rules" "${links[@]}"
    run "$systemctl" daemon-reload
    say "Kept: ${config%/*}, $state, and the user edge-grade, who owns the records."
}

$dry_run || ((EUID == 0)) || fail "This needs root. Run it with sudo, or add --dry-run."
if $uninstalling; then uninstall_line; else install_line; fi
! $dry_run || say "That was a dry run: nothing has changed."
