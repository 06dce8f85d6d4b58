# Each target installs what it needs; see scripts/setup.

TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
RTUNNEL := $(TARGET_DIR)/release/rtunnel
# The plugins' own tests and lints run natively, in their own workspace.
PLUGINS := --manifest-path plugins/Cargo.toml --workspace --locked --target-dir $(TARGET_DIR)/plugins
# Unoptimised, over the optimised dependencies of the real build.
FAST_TEST := cargo --config .cargo/fast.toml test --release --locked
# Many end-to-end tests mostly wait, for a timeout or a rate limit.
THREADS := --test-threads $$((3 * $$(nproc)))
WITH_TOOLS := . scripts/tools.sh && export PATH &&

MAVEN := mvn --batch-mode --quiet --file jvm/pom.xml -Dbuild.folder=$(TARGET_DIR)/jvm

.PHONY: setup build demo test-fast test test-all other-servers lint docs dist example-plugins bench \
	flink flink-jar flink-home demo-flink test-flink-versions \
	spark spark-jar spark-home demo-spark test-spark-versions

setup:
	@scripts/setup wasm

build: setup
	cargo build --release --locked

demo: build
	@scripts/setup redis
	@scripts/demo $(RTUNNEL)

flink: build flink-jar

spark: build spark-jar

flink-jar spark-jar: %-jar:
	@scripts/setup maven
	$(WITH_TOOLS) $(MAVEN) --projects $* package
	install -D -m 644 $(TARGET_DIR)/jvm/rtunnel-$*/rtunnel-$*.jar $(TARGET_DIR)/release/rtunnel-$*.jar

# FLINK_VERSION chooses another than the default.
flink-home:
	@scripts/setup python
	@$(WITH_TOOLS) scripts/flink-home $(FLINK_VERSION)

demo-flink: flink flink-home
	@scripts/setup redis
	@FLINK_HOME="$$(scripts/flink-home $(FLINK_VERSION))" scripts/demo $(RTUNNEL) --engine flink --master local

test-flink-versions: flink
	@scripts/setup redis python java-11
	scripts/test-flink-versions $(RTUNNEL)

# SPARK_VERSION chooses another than the default.
spark-home:
	@scripts/setup python
	@$(WITH_TOOLS) scripts/spark-home $(SPARK_VERSION)

demo-spark: spark spark-home
	@scripts/setup redis
	@SPARK_HOME="$$(scripts/spark-home $(SPARK_VERSION))" scripts/demo $(RTUNNEL) --engine spark --master 'local[2]'

# The oldest and the newest that are supported.
test-spark-versions: spark
	@scripts/setup redis python databases
	$(WITH_TOOLS) for version in 3.3.4 4.3.0; do \
		scripts/spark-home $$version && \
		RTUNNEL_TEST_SPARK=$$version cargo test --release --locked --test end_to_end engines::spark || exit; \
	done

# The unit tests, and the end-to-end tests that are quick and need only Redis. It leaves an
# unoptimised binary in the place of `make build`'s.
QUICK := cli::command_line cli::init cli::messages dialects::seatunnel dialects::datax::front_end \
	dialects::arkflow::streams connectors::files::reading connectors::files::round_trip \
	connectors::http::source connectors::keyspace::copying connectors::redis::values \
	connectors::redis::writing engines::jobs engines::local engines::recovery::markers sandbox::grants
test-fast: setup
	@scripts/setup redis
	cargo test $(PLUGINS) --tests --quiet
	$(FAST_TEST) --lib --quiet
	$(WITH_TOOLS) $(FAST_TEST) --test end_to_end --quiet -- $(THREADS) $(QUICK)

# WITH adds the tests of some features in Cargo.toml, such as `make test WITH=other-servers`.
test: flink flink-home spark spark-home $(WITH)
	@scripts/setup redis test-servers databases file-libraries registry strace
	cargo test $(PLUGINS)
	$(FAST_TEST) --lib
	$(WITH_TOOLS) cargo test --release --locked --test end_to_end --features "$(WITH)" -- $(THREADS)

test-all:
	$(MAKE) test WITH="dist example-plugins other-servers"
	$(MAKE) test-flink-versions test-spark-versions

other-servers:
	@scripts/setup other-servers

# The cheapest checks come first.
lint: setup
	cargo fmt --check --all
	cargo fmt --check --all --manifest-path plugins/Cargo.toml
	rustfmt --check --edition 2024 plugins/lib/rdb/fuzz/fuzz_targets/*.rs
	rustfmt --check --edition 2024 host/templates/rust/*.rs
	scripts/lint
	@scripts/setup maven
	$(WITH_TOOLS) $(MAVEN) --projects flink,spark fmt:check checkstyle:check compile
	cargo clippy $(PLUGINS) --all-targets -- --deny warnings
	cargo clippy --release --locked --workspace --all-targets --all-features -- --deny warnings

# The pages that are generated.
docs: build
	RTUNNEL_HOME=/nonexistent $(RTUNNEL) option-reference >docs/options.md
	UPDATE_DOCS=1 cargo test $(PLUGINS) --test language

dist: flink spark
	scripts/dist $(TARGET_DIR)

example-plugins: setup
	@scripts/setup wasi
	scripts/example-plugins

# PARTS chooses among those in bench/run, such as `make bench PARTS="jobs copy"`.
bench: build
	@scripts/setup redis time python
	bench/run $(RTUNNEL) $(PARTS)
