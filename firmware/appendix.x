/* What the tool appends to a prebuilt program, for src/adapter/cpu/appendix.rs. */
_appendix = ALIGN(__sidata + (__edata - __sdata), 32);
_appendix_build = _appendix;
_appendix_key = _appendix + 8;
_appendix_kernels = _appendix + 40;
