# Shortcuts for working in a checkout. docs/install.md has the ways to install.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
ARGS ?=
LUAROCKS ?= luarocks

RELEASE := $(BUILD)/release
ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all
# The longest first, so that no core waits at the end.
FAULT_BACKENDS := sim9+faults,sim8+faults,sim7+faults,sim6+faults,sim5+faults,cpu+faults
BUILD_PACKAGES := gcc libc6-dev cmake luajit libluajit-5.1-dev
TEST_PACKAGES := $(BUILD_PACKAGES) lua-busted lua5.1

# $(call compile,FOLDER,CMAKE FLAGS) and $(call lua,FOLDER)
compile = cmake -S . -B $(1) -DCUDNNX_TESTS=ON -DSIM_NVRTC_CACHE=$(abspath $(BUILD))/nvrtc-cache \
	$(CMAKE_FLAGS) $(2) >/dev/null && cmake --build $(1) --parallel $(JOBS)
lua = LUA_PATH="lua/?.lua;lua/?/init.lua;$${LUA_PATH:-;}" \
	LUA_CPATH="$(1)/lib/?.so;$${LUA_CPATH:-;}" luajit
# $(call sanitized,RUNTIME,C FLAGS) builds with a sanitizer, and starts the runner under it.
sanitized = $(call compile,$(BUILD)/$(1),-DCMAKE_BUILD_TYPE=Sanitized \
	  -DCMAKE_C_FLAGS='-O1 -g -fno-omit-frame-pointer $(2)') && \
	scripts/sanitized-lua $(1) $(BUILD)/$(1)/bin && PATH="$(abspath $(BUILD))/$(1)/bin:$$PATH" \
	luajit test/run.lua --build $(BUILD)/$(1) --timeout 1500

MAKEFLAGS += --no-print-directory
.PHONY: build install release demo test test-slow test-faults test-lua52 sanitize sanitize-threads \
	gpu-check bundle rock bench lint format clean build-packages test-packages

build: build-packages
	@$(call compile,$(BUILD))

install:
	@scripts/install $(LUAROCKS)

# Optimised as an install is, for timing.
release: build-packages
	@$(call compile,$(RELEASE),-DCUDNNX_LTO=ON)

demo: build-packages
	@$(call compile,$(BUILD)) --target core cudnnx-probe
	@$(call lua,$(BUILD)) bin/cudnnx doctor || { \
	  printf '\nNo cuDNN can be used, so the demo runs with CUDNNX_DEVICE=cpu.\n'; \
	  export CUDNNX_DEVICE=cpu; }; \
	echo; $(call lua,$(BUILD)) examples/demo.lua

test: test-packages build
	@luajit test/run.lua --build $(BUILD) $(ARGS)

test-slow: test-packages build
	@scripts/install-packages git luarocks liblua5.1-0-dev lua5.2 liblua5.2-dev
	@luajit test/run.lua --build $(BUILD) --backend slow --timeout 900 $(ARGS)

test-faults: test-packages build
	@luajit test/run.lua --build $(BUILD) --backend $(FAULT_BACKENDS) --timeout 900 --verbose $(ARGS)

test-lua52: test-packages
	@scripts/install-packages lua5.2 liblua5.2-dev
	@$(call compile,$(BUILD)/lua52,-DLUA_INCDIR=/usr/include/lua5.2 -DCMAKE_BUILD_TYPE=Quick \
	  -DCMAKE_C_FLAGS=-O1)
	@lua5.2 test/run.lua --build $(BUILD)/lua52 --backend cpu,sim7,sim9,once $(ARGS)

sanitize: test-packages
	@$(call sanitized,asan,$(ASAN)) --backend sim9+faults,cpu+faults,once,sim9,sim5,cpu $(ARGS)

sanitize-threads: test-packages
	@$(call sanitized,tsan,-fsanitize=thread) --backend sim5,sim7,sim9 $(ARGS) \
	  test/spec/sim/threads_spec.lua

gpu-check: test-packages build
	@scripts/gpu-check --build $(BUILD) --report $(BUILD)/gpu-check.txt $(ARGS)

bundle: test-packages release
	@scripts/bundle $(RELEASE) $(BUILD)/bundle

rock:
	@scripts/install-packages cmake
	@scripts/rock $(BUILD)

bench: release
	@scripts/install-packages lua-dkjson
	@$(call lua,$(RELEASE)) bench/run.lua $(ARGS)

lint: build
	@scripts/lint $(BUILD)

format:
	@scripts/lint --fix

clean:
	rm -rf $(BUILD) build.luarocks compat/build.luarocks

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)
	@scripts/real-nvrtc --install
