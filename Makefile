# Each target installs what it needs; see scripts/setup.

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
RTUNNEL := $(TARGET_DIR)/release/rtunnel
# The plugins' own tests and lints run natively, in their own workspace.
PLUGINS := --manifest-path plugins/Cargo.toml --workspace --locked --target-dir $(TARGET_DIR)/plugins
WITH_TOOLS := . scripts/tools.sh && export PATH &&

.PHONY: setup build demo test lint example-plugins bench-memory

setup:
	@scripts/setup wasm

build: setup
	cargo build --release --locked

demo: build
	@scripts/setup redis
	@scripts/demo $(RTUNNEL)

test: build example-plugins
	@scripts/setup redis test-servers
	cargo test $(PLUGINS)
	$(WITH_TOOLS) cargo test --release --locked

lint: setup
	cargo fmt --check
	cargo fmt --check --manifest-path plugins/Cargo.toml --all
	rustfmt --check --edition 2024 host/templates/*.rs
	cargo clippy --release --locked --all-targets -- --deny warnings
	cargo clippy $(PLUGINS) --all-targets -- --deny warnings
	scripts/lint-scripts
	scripts/lint-examples

example-plugins: setup
	scripts/example-plugins

bench-memory: build
	@scripts/setup redis time
	scripts/bench-memory $(RTUNNEL)
