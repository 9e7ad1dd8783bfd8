/* QEMU loads each section where it runs, so nothing is copied at reset. */
ENTRY(_start)
SECTIONS {
  . = 0;
  .text : { KEEP(*(.vectors)) *(.text .text.*) KEEP(*(.init)) KEEP(*(.fini)) }
  .rodata : { *(.rodata .rodata.*) }
  .ARM.exidx : { *(.ARM.exidx*) }
  . = 0x20000000;
  .data : { *(.data .data.*) }
  .bss : { __bss_start__ = .; *(.bss .bss.* COMMON) __bss_end__ = .; }
  end = ALIGN(8);
  __end__ = end;
  __stack = 0x20100000;
}
