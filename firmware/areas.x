/* The memory that the linker leaves alone, for src/adapter/cpu/areas.rs. */
_image_start = ORIGIN(IMAGE);
_image_end = ORIGIN(IMAGE) + LENGTH(IMAGE);
_arena_start = ORIGIN(ARENA);
_arena_end = ORIGIN(ARENA) + LENGTH(ARENA);
_second_arena_start = ORIGIN(SECOND_ARENA);
_second_arena_end = ORIGIN(SECOND_ARENA) + LENGTH(SECOND_ARENA);
_third_arena_start = ORIGIN(THIRD_ARENA);
_third_arena_end = ORIGIN(THIRD_ARENA) + LENGTH(THIRD_ARENA);

/* Serving the simplest model takes nearly this much. docs/boards.md has the rest. */
ASSERT(_stack_start - _stack_end >= 3K, "memory.ram leaves less than 3 KiB of stack");
