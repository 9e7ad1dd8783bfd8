"""The installed command, with firmware and libraries from the wheel alone."""

import json
import shutil
from pathlib import Path

from sandbox import CONVOLUTIONS, TESTS, Sandbox, arrays

BOARDS = ["mps2-an386", "microbit"]


class Command(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.assertIsNone(shutil.which("cargo") or shutil.which("rustc"))
        self.call("tazzina build -o model.bin", CONVOLUTIONS / "model.tflite")

    def test_the_demo_and_its_next_steps_run(self) -> None:
        self.assertIn("scored by the emulated cortex-m4", self.call("tazzina demo -o demo"))
        scoring = "tazzina eval demo/shapes.bin --json --limit 20"
        self.assertEqual(self.call(f"{scoring} --qemu mps2-an386"), self.call(scoring))

    def test_errors_have_their_exit_status(self) -> None:
        self.assertIn("absent.bin", self.call("tazzina inspect absent.bin", status=1))
        self.assertIn("Usage: tazzina build", self.call("tazzina build", status=2))

    def test_boards_give_tflite_micros_bytes(self) -> None:
        for board in BOARDS:
            self.call(
                f"tazzina run model.bin -o y.npz --qemu {board} --input", CONVOLUTIONS / "input.npz"
            )
            self.assert_same(arrays("y.npz"), arrays(CONVOLUTIONS / "expected.npz"))

    def test_a_board_with_a_list_gains_the_kernels_of_its_image(self) -> None:
        self.call("tazzina verify --qemu microbit", TESTS / "frozen/images/kernel-gather-8.bin")
        self.assertNotIn("GATHER_8", self.call("tazzina status --qemu microbit"))

    def test_a_stream_runs_and_is_measured(self) -> None:
        case = TESTS / "audio/cases/micro"
        self.call("tazzina build -o stream.bin --prep", case / "prep.toml")
        for board in BOARDS:
            self.call(f"tazzina run stream.bin -o y.npz --qemu {board} --input", case / "input.wav")
            self.assert_same(arrays("y.npz"), arrays(case / "expected.npz"))
            self.call(f"tazzina bench stream.bin --qemu {board}")

    def test_bench_measures_a_program_with_only_the_models_kernels(self) -> None:
        report = json.loads(
            self.call("tazzina bench model.bin --qemu mps2-an386 --json --elf b.elf")
        )
        sections = map(str.split, self.call("arm-none-eabi-size -A b.elf").splitlines())
        code = {".text", ".rodata", ".data", ".appendix"}
        self.assertEqual(report["code_bytes"], sum(int(it[1]) for it in sections if code & set(it)))
        self.assertLess(report["code_bytes"], 25_000)
        names = self.call("arm-none-eabi-nm b.elf")
        self.assertIn("gemm", names)
        self.assertNotIn("softmax", names)

    def test_a_library_has_only_its_images_kernels(self) -> None:
        for flags, has_all in [("", False), ("--all-kernels", True)]:
            self.call(f"tazzina export model.bin --core cortex-m4 {flags} -o out")
            self.assertEqual("softmax" in self.call("arm-none-eabi-nm out/libtazzina.a"), has_all)
            self.assertNotIn(" U ", self.call("arm-none-eabi-nm out/libtazzina.a"))

    def test_a_model_goes_to_a_cmake_project_with_tflite_micros_bytes(self) -> None:
        shutil.copytree(TESTS / "embedding/c", ".", dirs_exist_ok=True)
        self.call("tazzina build quantised.tflite --tensors quantised.npz -o quantised.bin")
        self.call("tazzina export quantised.bin --core cortex-m4 -o out")
        qemu = "qemu-system-arm -display none -semihosting -machine mps2-an386 -kernel arm/from_c"
        # The second time, CMake calls the command to make the image and the library.
        for model in ["", "quantised.tflite"]:
            self.call(f"cmake -B arm --toolchain gcc.cmake -DSOURCE=reals.c -DMODEL={model}")
            self.call("cmake --build arm")
            self.assertIn("all hold", self.call(qemu))

        self.call("tazzina export quantised.bin --core host -o out")
        self.call("cmake -B pc -DSOURCE=reals.c")
        self.call("cmake --build pc")
        self.assertIn("all hold", self.call("pc/from_c"))

    def test_firmware_takes_only_images_for_its_key(self) -> None:
        for name, sequence in [("ours", 1), ("theirs", 2)]:
            self.call(f"tazzina keygen -o {name}.key")
            signing = f"--sign {name}.key --sequence {sequence}"
            self.call(f"tazzina build {signing} -o {name}.bin", CONVOLUTIONS / "model.tflite")
        self.call("tazzina flash --board microbit --key ours.key.pub -o factory.elf")
        board = "--qemu microbit --firmware factory.elf --flash-file board.flash"
        self.assertIn("sign", self.call(f"tazzina update theirs.bin {board}", status=1))
        self.call(f"tazzina update ours.bin {board}")

    def test_a_board_of_ones_own_says_what_it_needs(self) -> None:
        board = (TESTS.parent / "firmware/boards/mps2-an386.toml").read_text()
        Path("mine.toml").write_text(board.replace('"64 KiB"', '"32 KiB"'))
        error = self.call("tazzina verify model.bin --qemu mine.toml", status=1)
        self.assertIn("rustup", error)
        self.assertIn("a board file of your own", error)

    def test_kernels_that_do_not_fit_are_refused(self) -> None:
        board = (TESTS.parent / "firmware/boards/microbit.toml").read_text()
        start, end = board.index("kernels = ["), board.index("[memory]")
        Path("microbit.toml").write_text(board[:start] + board[end:])
        error = self.call("tazzina flash --board microbit.toml -o all.bin", status=1)
        self.assertRegex(error, r"memory.program is [\d,]+ bytes too small")
