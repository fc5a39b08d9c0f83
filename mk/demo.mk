.PHONY: demo

demo:
	scripts/install-deps build run
	$(MAKE) -j$(shell nproc) all
	$(BUILD)/pkgferry build -p debian-riscv64 -o $(BUILD)/demo examples/hello
