# `make run` and `make test` install what they lack on Debian or Ubuntu, given Rust. The system's packages come
# from apt, and NVIDIA's libraries from its Python wheels, which are unpacked under target/.

.PHONY: run test test-full test-gpu sanitize packages
.DEFAULT_GOAL := run

# --- NVIDIA's libraries, which are loaded at run time ---

# The newest CUDA release that the driver supports; empty without a driver.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9][0-9]*\).*/\1/p')
# CUDA 13 dropped the GPUs before compute capability 7.5.
OLD_GPUS := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -E '^([56]\.|7\.[0-2])')
CUDA := $(if $(filter 12,$(DRIVER_CUDA))$(OLD_GPUS),12,13)

WHEEL_nvrtc-12 := nvidia-cuda-nvrtc-cu12==12.9.*
WHEEL_nvrtc-13 := nvidia-cuda-nvrtc==13.0.*
WHEEL_cublas-12 := nvidia-cublas-cu12==12.9.*
WHEEL_cublas-13 := nvidia-cublas==13.0.*
WHEELS := target/wheels

CUDA_HOME ?= /usr/local/cuda
SEARCHED := $(subst :, ,$(LD_LIBRARY_PATH)) $(wildcard $(CUDA_HOME)/lib64)
INSTALLED := $(shell /sbin/ldconfig -p 2>/dev/null | grep -oE 'lib(nvrtc|cublas)\.so\.[0-9]+') \
	$(notdir $(wildcard $(SEARCHED:%=%/libnvrtc.so.*) $(SEARCHED:%=%/libcublas.so.*)))

# The folder for the wheel of library $(1), or nothing if the system's newest release, which is the one that would be
# loaded, suits the driver.
newest = $(lastword $(sort $(filter lib$(1).so.12 lib$(1).so.13,$(INSTALLED))))
wheel = $(if $(filter lib$(1).so.12 lib$(1).so.$(CUDA),$(call newest,$(1))),,$(WHEELS)/$(1)-$(CUDA))
NVRTC := $(call wheel,nvrtc)
GPU_LIBRARIES := $(if $(DRIVER_CUDA),$(NVRTC) $(call wheel,cublas))

SPACE := $(subst ,, )
# The checkout's own path comes in last, because it may have spaces.
FOLDERS := $(subst $(SPACE),:,$(strip $(addprefix @/,$(sort $(NVRTC) $(GPU_LIBRARIES))) $(SEARCHED)))
export LD_LIBRARY_PATH := $(subst @/$(WHEELS),$(CURDIR)/$(WHEELS),$(FOLDERS))

# --- Commands ---

GPU ?= cuda:0
# With `--workspace` it shares its build with `cargo test --workspace`.
MATRIX := cargo test --workspace --test matrix
TUNER := --test tuner --bin magma-tune

run: packages $(GPU_LIBRARIES)
	cargo run --release -p magma-core --example solve

# Kernels are compiled even without a GPU, so the tests always need NVRTC.
test test-full: packages $(NVRTC) $(GPU_LIBRARIES)
	MAGMA_TEST_DEVICE=host cargo test --workspace
	MAGMA_TEST_DEVICE=cuda:0 magma-tests/simulator/run $(MATRIX) $(TUNER)

test-full: export MAGMA_TEST_DEPTH := full
# The tests are of the shipped tables, not of the developer's own.
test test-full test-gpu sanitize: export MAGMA_TUNING := $(CURDIR)/target/no-tables

# The second run takes the code paths of the GPUs before Hopper.
test-gpu: packages $(GPU_LIBRARIES)
	MAGMA_TEST_DEVICE=$(GPU) MAGMA_TEST_DEPTH=full $(MATRIX) $(TUNER)
	MAGMA_TEST_DEVICE=$(GPU) MAGMA_TEST_DEPTH=quick MAGMA_ARCH=compute_80 $(MATRIX) -- --skip scale::

# compute-sanitizer comes with the CUDA toolkit. It loses track of launches from several threads.
sanitize: packages $(GPU_LIBRARIES)
	for tool in memcheck racecheck; do \
		MAGMA_TEST_DEVICE=$(GPU) MAGMA_TEST_DEPTH=full $(MATRIX) \
			--config "target.'cfg(unix)'.runner = 'compute-sanitizer --error-exitcode 1 --tool $$tool'" \
			-- --test-threads 1 every_template || exit; \
	done

# --- Set-up ---

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL := $(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends

# The package $(1), unless the command $(2) shows that it is there.
unless = $(shell $(2) >/dev/null 2>&1 || echo $(1))
MISSING = $(strip $(call unless,g++,g++ --version) $(call unless,pkg-config,pkg-config --version) \
	$(call unless,libopenblas-dev,pkg-config --exists openblas))

packages:
	$(if $(MISSING),$(APT_INSTALL) $(MISSING))

# The libraries are gathered aside and then renamed, so an interrupted download does not pass for a finished one.
# The name without a version is tried first, so that link makes the wheel win over any other release.
$(WHEELS)/%: | packages
	$(if $(call unless,pip,python3 -m pip --version),$(APT_INSTALL) python3-pip ca-certificates)
	rm -rf $@.partial
	PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
		--no-deps --only-binary :all: --target $@.partial '$(WHEEL_$*)'
	cd $@.partial/nvidia/*/lib && ln -sf lib$(subst -,.so.,$*) lib$(firstword $(subst -, ,$*)).so
	mv $@.partial/nvidia/*/lib $@
	rm -rf $@.partial
