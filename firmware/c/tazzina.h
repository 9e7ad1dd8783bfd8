/* tazzina: neural networks, tensors and datasets, read in place from a checked flash image.
 *
 * Nothing here allocates, and there is no global state: calls on different handles and arenas may
 * interrupt one another. A pointer for a result may be null if that is not wanted. No other may be,
 * unless its function says so.
 *
 * Later releases only add to this interface: functions, statuses, types, and fields in place of
 * `reserved`. No structure changes its size. */

#ifndef TAZZINA_H
#define TAZZINA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Images and arenas start at a multiple of this, as an array of uint64_t does. */
#define TAZZINA_ALIGNMENT 8
#define TAZZINA_MAX_RANK 8

/* The private part of a structure. A 64-bit PC needs twice the size and alignment. */
#if UINTPTR_MAX == UINT32_MAX
#define TAZZINA_OPAQUE(words) uint64_t opaque[words]
#elif defined(_MSC_VER)
#define TAZZINA_OPAQUE(words) __declspec(align(16)) uint64_t opaque[2 * (words)]
#else
#define TAZZINA_OPAQUE(words) __attribute__((aligned(16))) uint64_t opaque[2 * (words)]
#endif

/* TAZZINA_OK, or why a call failed. tazzina_error_text has the details. These are not C enums,
 * whose size depends on the compiler's flags. */
typedef int32_t tazzina_status;
enum {
    TAZZINA_OK = 0,
    TAZZINA_ERROR_NOT_AN_IMAGE = 1,
    TAZZINA_ERROR_DAMAGED = 2,        /* truncated, malformed, or the checksum does not match */
    TAZZINA_ERROR_NEWER_FORMAT = 3,   /* the image needs a newer library */
    TAZZINA_ERROR_KERNEL_ABSENT = 4,  /* the library was exported for other models */
    TAZZINA_ERROR_MISALIGNED = 5,
    TAZZINA_ERROR_ARENA_TOO_SMALL = 6,
    TAZZINA_ERROR_NOT_FOUND = 7,      /* no such model, input, output, tensor, class, split, example or image */
    TAZZINA_ERROR_WRONG_SIZE = 8,
    TAZZINA_ERROR_NOT_READY = 9,      /* opening, or tazzina_set_arena, has not succeeded */
    TAZZINA_ERROR_CPU = 10,           /* see tazzina_check_cpu */
    TAZZINA_ERROR_WRONG_TYPE = 11,
    TAZZINA_ERROR_ARGUMENT = 12,      /* such as a tazzina_flash that cannot hold two slots */
    TAZZINA_ERROR_SIGNATURE = 13,     /* unsigned, altered, or signed with another key */
    TAZZINA_ERROR_FLASH = 14,         /* an erase or a write failed, or did not read back */
    TAZZINA_ERROR_TOO_LARGE = 15,     /* for a slot */
    TAZZINA_ERROR_SELF_TEST = 16,
    TAZZINA_ERROR_OLDER = 17,         /* the sequence number is below the floor */
    TAZZINA_ERROR_INTERFACE = 18,     /* see TAZZINA_UPDATE_NEW_INTERFACE */
    TAZZINA_ERROR_TRIAL = 19,         /* an update during a trial, or a rollback to an image that failed one */
    TAZZINA_ERROR_NEEDS_FIRST_PASS = 20
};

/* The type of a tensor's elements. */
typedef int32_t tazzina_type;
enum {
    TAZZINA_BOOL = 0,
    TAZZINA_U8 = 1,
    TAZZINA_I8 = 2,
    TAZZINA_U16 = 3,
    TAZZINA_I16 = 4,
    TAZZINA_U32 = 5,
    TAZZINA_I32 = 6,
    TAZZINA_U64 = 7,
    TAZZINA_I64 = 8,
    TAZZINA_F16 = 9,
    TAZZINA_F32 = 10,
    TAZZINA_F64 = 11
};

/* An open image. It may be static or on the stack, may be moved, and needs no closing.
 * Until tazzina_open has been called on it, it must be all zeros or not be used. */
typedef struct tazzina_handle {
    TAZZINA_OPAQUE(32);
} tazzina_handle;

/* An input, an output, or a tensor of the image's dictionary. */
typedef struct tazzina_tensor {
    void *data;            /* row-major and aligned; only an input's may be written */
    size_t bytes;
    size_t elements;
    tazzina_type type;
    size_t rank;
    size_t shape[TAZZINA_MAX_RANK];
    float scale;           /* real = scale * (element - zero_point); 1 and 0 if not quantised */
    int32_t zero_point;
    const char *name;      /* UTF-8, with no NUL at its end: print it with "%.*s" */
    size_t name_bytes;
    uint32_t reserved[7];
} tazzina_tensor;

/* Checks that the core can run this library: that it has the DSP extension, FPU and Helium that the
 * library uses, that the FPU is on, and that CCR.UNALIGN_TRP is clear unless the library was
 * exported with --strict-align. Whatever opens something does this first. After TAZZINA_ERROR_CPU,
 * the error text names the way out, and any other call may fault.
 *
 * Unprivileged code cannot read the registers that tell, and is always told TAZZINA_OK. If only
 * such code opens images, call this during start-up, once the RTOS has set up the core. */
tazzina_status tazzina_check_cpu(void);

/* Checks the image, and its model if it has one. `bytes` may go on beyond the image's end, as a
 * flash slot does. The image must stay as it is for as long as the handle is used. */
tazzina_status tazzina_open(tazzina_handle *handle, const void *image, size_t bytes);

/* The same, with the checksum from your function, such as one that drives the chip's CRC unit. That
 * returns zlib's CRC-32 of the data, which starts at a multiple of 8. To open an image again
 * without reading it, have it return the `checksum` of tazzina_image_info from last time. */
tazzina_status tazzina_open_with(tazzina_handle *handle, const void *image, size_t bytes,
    uint32_t (*crc32)(void *context, const void *data, size_t bytes), void *context);

/* What the model needs and has. Each is 0 without a model. */
size_t tazzina_arena_bytes(const tazzina_handle *handle);
size_t tazzina_input_count(const tazzina_handle *handle);
size_t tazzina_output_count(const tazzina_handle *handle);

/* Gives the model its working memory, which holds its inputs and outputs too. Models may share an
 * arena by taking turns: a turn lasts from writing the inputs to reading the outputs. A model with
 * state needs tazzina_set_state for that. Without it, the state lies in the arena and starts afresh. */
tazzina_status tazzina_set_arena(tazzina_handle *handle, void *arena, size_t bytes);

/* How many of tazzina_arena_bytes the model keeps from one inference to the next. */
size_t tazzina_state_bytes(const tazzina_handle *handle);

/* Gives that state an aligned buffer of its own, and starts it afresh. An arena that is set after
 * this needs tazzina_state_bytes fewer. */
tazzina_status tazzina_set_state(tazzina_handle *handle, void *state, size_t bytes);

typedef struct tazzina_buffer {
    void *data;
    size_t bytes;
} tazzina_buffer;

/* What the model needs of each RAM region of the board that it was built for, fastest first. They add
 * up to tazzina_arena_bytes, so the last includes the state. */
size_t tazzina_region_count(const tazzina_handle *handle);
size_t tazzina_region_bytes(const tazzina_handle *handle, size_t index);

/* As tazzina_set_arena, with an aligned buffer for each region. If there are fewer buffers, the last
 * holds all that is left. The list itself need not last. */
tazzina_status tazzina_set_regions(tazzina_handle *handle, const tazzina_buffer *regions, size_t count);

/* Describes an input or an output. Its `data` is in the arena, or null while there is none.
 * Inference uses up the inputs, and writing an input may overwrite the last outputs. */
tazzina_status tazzina_input(tazzina_handle *handle, size_t index, tazzina_tensor *tensor);
tazzina_status tazzina_output(tazzina_handle *handle, size_t index, tazzina_tensor *tensor);

/* Copies exactly an input's bytes to it, and abandons any inference under way. */
tazzina_status tazzina_set_input(tazzina_handle *handle, size_t index, const void *data, size_t bytes);

/* Runs one inference, or the rest of the one under way. */
tazzina_status tazzina_run(tazzina_handle *handle);

/* Does about `work` multiply-accumulates, and never more than the rest of a layer. `*done` says
 * whether the outputs are ready; a step after that starts the next inference. */
tazzina_status tazzina_step(tazzina_handle *handle, size_t work, bool *done);

/* Abandons any inference under way, so that the next step is the first. Abandoning one, in any way,
 * resets the state, which it would leave half updated. */
void tazzina_restart(tazzina_handle *handle);

/* The same, and makes the model forget its state, as if it had never run. */
void tazzina_reset(tazzina_handle *handle);

/* The position of the first greatest score in an output. */
tazzina_status tazzina_best_class(tazzina_handle *handle, size_t output, size_t *best);

/* The name of a class: UTF-8 in the image, with no NUL at its end. */
tazzina_status tazzina_class_name(tazzina_handle *handle, size_t index, const char **name, size_t *name_bytes);

/* Finds a tensor of the image's dictionary. Its `data` is in the image. */
tazzina_status tazzina_find_tensor(tazzina_handle *handle, const char *name, tazzina_tensor *tensor);

/* Writes why the last failed call on the handle failed, cut to fit and with a NUL, and returns
 * `text`. `size` is at least 1. With --gc-sections, the messages take flash only if this is called. */
char *tazzina_error_text(const tazzina_handle *handle, char *text, size_t size);

/* ---- Streams: from a sensor's data to answers and events ---- */

/* The stream of an image that was built with --prep. The rules for a tazzina_handle hold for it too,
 * and calls on one stream must not interrupt one another. */
typedef struct tazzina_stream {
    TAZZINA_OPAQUE(64);
} tazzina_stream;

/* A frame is one sample of sound, one reading of all a sensor's channels, or a camera's picture. */
typedef struct tazzina_stream_info {
    tazzina_type type;     /* of a frame's elements */
    size_t frame_bytes;
    uint32_t rate;         /* frames in a second, or 0 if the image does not say */
    size_t first;          /* the frames that the first answer needs */
    size_t every;          /* and that each later one does */
    uint32_t reserved[7];
} tazzina_stream_info;

/* What a poll did. If neither of the first two is true, there may be more work. */
typedef struct tazzina_poll {
    bool needs_input;      /* nothing can be done until more is pushed */
    bool has_answer;       /* the handle's outputs are ready, until the next poll */
    bool has_event;        /* and the image's trigger has fired */
    uint32_t step;         /* how many answers came before this one; it wraps round */
    size_t event_class;
    float event_score;     /* the mean of that class's last scores, as real values */
    uint32_t reserved[4];
} tazzina_poll;

/* Starts the stream in the handle's arena, which is then the stream's alone. Go on using the handle
 * for outputs and class names, but not for inference. */
tazzina_status tazzina_stream_open(tazzina_stream *stream, const tazzina_handle *handle);

tazzina_status tazzina_stream_describe(tazzina_stream *stream, tazzina_stream_info *info);

/* Copies as many of the next bytes as there is room for, and says how many. They may be cut anywhere.
 * Once a poll says that it needs input, there is room. */
tazzina_status tazzina_stream_push(tazzina_stream *stream, const void *data, size_t bytes, size_t *taken);

/* Does about `work` multiply-accumulates, as tazzina_step does. */
tazzina_status tazzina_stream_poll(tazzina_stream *stream, size_t work, tazzina_poll *poll);

/* Forgets all that was pushed, as after a gap in the data. A camera's next byte starts a frame. */
tazzina_status tazzina_stream_reset(tazzina_stream *stream);

/* As tazzina_error_text, for the calls that take a stream. */
char *tazzina_stream_error_text(const tazzina_stream *stream, char *text, size_t size);

/* ---- Datasets ---- */

/* One split of an image's dataset, such as "train" or "test". The rules for a tazzina_handle hold
 * for it too. It reads the image, and does not need the handle once it is open. */
typedef struct tazzina_split {
    TAZZINA_OPAQUE(32);
} tazzina_split;

/* The label of an example that has none, and the best class of an output without scores. */
#define TAZZINA_NO_LABEL SIZE_MAX

/* Opens a split by its name, or by its position below tazzina_split_count. Examples for a model with
 * several inputs come as a split for each input, all of one name. */
size_t tazzina_split_count(const tazzina_handle *handle);
tazzina_status tazzina_split_open(tazzina_split *split, const tazzina_handle *handle, const char *name);
tazzina_status tazzina_split_open_nth(tazzina_split *split, const tazzina_handle *handle, size_t index);

/* The number of examples, or 0 if the split is not open. */
size_t tazzina_split_length(const tazzina_split *split);

/* The type, shape and size of one example. `data` is null; `name` is the split's, and lies in it. */
tazzina_status tazzina_split_describe(tazzina_split *split, tazzina_tensor *example);

/* Shapeset's pixels can be read as TAZZINA_U8, TAZZINA_I8 or TAZZINA_F32. Other data has one type. */
tazzina_status tazzina_split_set_type(tazzina_split *split, tazzina_type type);

/* Copies exactly an example's bytes to `example`, which may be a model's input. */
tazzina_status tazzina_split_read(tazzina_split *split, size_t index, void *example, size_t bytes, size_t *label);

/* The label alone. */
tazzina_status tazzina_split_label(tazzina_split *split, size_t index, size_t *label);

/* Runs a model of one input on an example of that input's type and size. `*best` is the best class
 * of its first output; an output of one number is the class, or the probability of class 1. The
 * model needs its arena, and may be of another image. */
tazzina_status tazzina_split_predict(tazzina_split *split, tazzina_handle *model, size_t index, size_t *best,
                                     size_t *label);

/* Predicts `count` examples from `first` on, and counts those whose best class is their label. */
tazzina_status tazzina_split_score(tazzina_split *split, tazzina_handle *model, size_t first, size_t count,
                                   size_t *correct);

/* The number at `position` in a random order of those below `length`, or `length` beyond the end.
 * A length and a seed give the same order on every machine and in every release. */
size_t tazzina_shuffle(size_t length, uint64_t seed, size_t position);

/* As tazzina_error_text, for the calls that take a split. */
char *tazzina_split_error_text(const tazzina_split *split, char *text, size_t size);

/* ---- Identity and signatures ---- */

/* Which image this is. The texts are from `tazzina build --name` and `--model-version`: UTF-8 in the
 * image, with no NUL at the end, and empty if it has none. */
typedef struct tazzina_info {
    const char *name;
    size_t name_bytes;
    const char *version;
    size_t version_bytes;
    uint64_t sequence;     /* from `build --sequence`, or 0; only a check with a key vouches for it */
    uint32_t checksum;
    bool has_sequence;
    bool trial;            /* it is in a slot on trial, or failed one */
    uint32_t reserved[8];
} tazzina_info;

tazzina_status tazzina_image_info(tazzina_handle *handle, tazzina_info *info);

/* The public half of a key from `tazzina keygen`. `tazzina export --key` defines TAZZINA_KEY for
 *     static const tazzina_key key = TAZZINA_KEY; */
typedef struct tazzina_key {
    uint8_t bytes[32];
} tazzina_key;

/* As tazzina_open, but only for an image that was signed for `key`. */
tazzina_status tazzina_open_signed(tazzina_handle *handle, const void *image, size_t bytes, const tazzina_key *key,
                                   uint64_t *sequence);

/* ---- Slots: updates that survive a loss of power ---- */

#define TAZZINA_WRITE_BYTES 64

/* The NOR flash that holds two slots. It erases to 0xff, and only the library changes it. Offsets
 * count from its start. The functions get `context`, and must not call the library on the same slots. */
typedef struct tazzina_flash {
    /* Erases the page at `offset`. Returns 0 once it has. */
    int (*erase)(void *context, size_t offset);
    /* Writes TAZZINA_WRITE_BYTES at a multiple of that, never twice between erases. `data` is in RAM,
     * at a multiple of TAZZINA_ALIGNMENT. Returns 0 once it has. */
    int (*write)(void *context, size_t offset, const void *data, size_t bytes);
    /* Returns where the flash can be read: always the same multiple of TAZZINA_ALIGNMENT. It is called
     * first, and after each erase and write, so it can clear a cache or go back to mapped mode. */
    const void *(*map)(void *context);
    void *context;
    size_t bytes;          /* of both slots: an even number of pages, at least four */
    size_t page_bytes;     /* what `erase` clears: a multiple of TAZZINA_WRITE_BYTES */
    uint32_t reserved[4];  /* zeros */
} tazzina_flash;

/* The current image, and room for the next or the previous one. The rules for a tazzina_handle hold
 * for it too, but one flash must have only one. */
typedef struct tazzina_slots {
    TAZZINA_OPAQUE(128);
} tazzina_slots;

/* Finds the current image, and succeeds even if there is none. Opening counts as a start of the
 * device, which may end a trial, so do it once in each. `flash` is copied. */
tazzina_status tazzina_slots_open(tazzina_slots *slots, const tazzina_flash *flash);

/* The same, but only images signed for `key` count, and none with a sequence number below the floor. */
tazzina_status tazzina_slots_open_signed(tazzina_slots *slots, const tazzina_flash *flash, const tazzina_key *key);

/* The current image, for tazzina_open. It can run during an update. After a commit or a rollback,
 * open the new current image: the next update erases the old one. */
tazzina_status tazzina_slots_current(tazzina_slots *slots, const void **image, size_t *bytes);

/* Describes the current image, or the one in the other slot. The latter is checked afresh. */
tazzina_status tazzina_slots_running(tazzina_slots *slots, tazzina_info *info);
tazzina_status tazzina_slots_spare(tazzina_slots *slots, tazzina_info *info);

/* The longest image that a slot holds, and the lowest sequence number that may run. */
size_t tazzina_slots_room(const tazzina_slots *slots);
uint64_t tazzina_slots_floor(const tazzina_slots *slots);

enum {
    /* The image runs from its commit and through one more start. The start after that goes back to
     * the previous image, unless tazzina_slots_confirm was called. */
    TAZZINA_UPDATE_TRIAL = 1,
    /* Its inputs and outputs may differ from the current model's. */
    TAZZINA_UPDATE_NEW_INTERFACE = 2
};

/* Starts an update, in place of any unfinished one. `flags` is 0, or those above joined by `|`. */
tazzina_status tazzina_slots_begin(tazzina_slots *slots, uint32_t flags);

/* Takes the new image's next bytes, any number of them. They replace the spare image; with a key,
 * only once a signature has been checked. A failure ends the update. */
tazzina_status tazzina_slots_append(tazzina_slots *slots, const void *data, size_t bytes);

/* Makes the new image current, if it is whole, its model opens, and that passes its self-test. The
 * test takes a turn with `arena`, which may be null if images have no model. */
tazzina_status tazzina_slots_commit(tazzina_slots *slots, void *arena, size_t bytes);

/* Keeps the current image, and raises the floor to it. It does nothing outside a trial. */
tazzina_status tazzina_slots_confirm(tazzina_slots *slots);

/* Returns to the previous image now, after the checks of a commit. It also ends a trial. */
tazzina_status tazzina_slots_roll_back(tazzina_slots *slots, void *arena, size_t bytes);

/* As those two, with a buffer for each RAM region in place of one arena. */
tazzina_status tazzina_slots_commit_in(tazzina_slots *slots, const tazzina_buffer *regions, size_t count);
tazzina_status tazzina_slots_roll_back_in(tazzina_slots *slots, const tazzina_buffer *regions, size_t count);

/* After TAZZINA_ERROR_NEEDS_FIRST_PASS, the image must come twice. Begin with its last 64 bytes,
 * append all of it, and approve it; nothing is erased so far. Then update as usual. */
typedef struct tazzina_first_pass {
    TAZZINA_OPAQUE(128);
} tazzina_first_pass;

tazzina_status tazzina_first_pass_begin(tazzina_first_pass *pass, tazzina_slots *slots, const uint8_t signature[64]);
void tazzina_first_pass_append(tazzina_first_pass *pass, const void *data, size_t bytes);
tazzina_status tazzina_first_pass_approve(tazzina_first_pass *pass, tazzina_slots *slots);

/* As tazzina_error_text, for the calls that take slots. */
char *tazzina_slots_error_text(const tazzina_slots *slots, char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif
