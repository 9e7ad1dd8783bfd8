/* Holds the functions for signatures and slots to the header. update.rs makes the images. */

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "board.h"

static const tazzina_key key = TAZZINA_KEY;
static uint64_t arena[TAZZINA_ARENA_WORDS], image[4096];
static size_t image_bytes;
static tazzina_slots slots;
static char text[128];

static bool says(const char *words) {
    return strstr(tazzina_slots_error_text(&slots, text, sizeof text), words) != NULL;
}

static void load(const char *name) {
    FILE *file = fopen(name, "rb");
    image_bytes = fread(image, 1, sizeof image, file);
    assert(feof(file) && fclose(file) == 0);
}

/* In pieces that are shorter than a header. */
static tazzina_status send(const char *name, uint32_t flags) {
    tazzina_status status = tazzina_slots_begin(&slots, flags);
    load(name);
    for (size_t at = 0; at < image_bytes && status == TAZZINA_OK; at += 7) {
        status = tazzina_slots_append(&slots, (char *)image + at, image_bytes - at < 7 ? image_bytes - at : 7);
    }
    return status;
}

static tazzina_status install(const char *name, uint32_t flags) {
    const tazzina_status status = send(name, flags);
    return status == TAZZINA_OK ? tazzina_slots_commit(&slots, arena, sizeof arena) : status;
}

static bool runs(uint64_t sequence, bool trial) {
    tazzina_info info;
    return tazzina_slots_running(&slots, &info) == TAZZINA_OK && info.sequence == sequence && info.trial == trial;
}

static void verifies_plain_images(void) {
    tazzina_handle handle;
    tazzina_info info;
    uint64_t sequence;
    load("2.bin");
    assert(tazzina_open_signed(&handle, image, sizeof image, &key, &sequence) == TAZZINA_OK && sequence == 2);
    assert(tazzina_image_info(&handle, &info) == TAZZINA_OK && info.has_sequence && info.sequence == 2);
    assert(info.name_bytes == 3 && memcmp(info.name, "kws", 3) == 0 && *info.version == '2');
    assert(memcmp(&info.checksum, (char *)image + 4, 4) == 0 && !info.trial);

    load("foreign.bin");
    assert(tazzina_open_signed(&handle, image, image_bytes, &key, NULL) == TAZZINA_ERROR_SIGNATURE);
    assert(strstr(tazzina_error_text(&handle, text, sizeof text), "another key"));
    assert(tazzina_run(&handle) == TAZZINA_ERROR_NOT_READY);
    load("quantised.bin");
    assert(tazzina_open_signed(&handle, image, image_bytes, &key, NULL) == TAZZINA_ERROR_SIGNATURE);
    assert(strstr(tazzina_error_text(&handle, text, sizeof text), "not signed"));
    assert(tazzina_open(&handle, image, image_bytes) == TAZZINA_OK);
    assert(tazzina_image_info(&handle, &info) == TAZZINA_OK && !info.has_sequence && info.version_bytes == 0);
}

static int fail_to_erase(void *context, size_t offset) {
    (void)context, (void)offset;
    return -5;
}

static void refuses_bad_drivers(void) {
    tazzina_flash flash = board_flash;
    assert(tazzina_slots_confirm(&slots) == TAZZINA_ERROR_NOT_READY && says("tazzina_slots_open"));
    const size_t bad_pages[] = {0, 32, 96, 3 * 512, flash.bytes / 2, SIZE_MAX / 2 + 1};
    for (size_t at = 0; at < sizeof bad_pages / sizeof *bad_pages; at++) {
        flash.page_bytes = bad_pages[at];
        assert(tazzina_slots_open(&slots, &flash) == TAZZINA_ERROR_ARGUMENT && says("pages"));
    }
    flash = board_flash;
    flash.erase = NULL;
    assert(tazzina_slots_open(&slots, &flash) == TAZZINA_ERROR_ARGUMENT && tazzina_slots_room(&slots) == 0);
    flash.erase = fail_to_erase;
    assert(tazzina_slots_open(&slots, &flash) == TAZZINA_OK);
    assert(install("quantised.bin", 0) == TAZZINA_ERROR_FLASH);
}

static void works_without_a_key(void) {
    tazzina_info info;
    assert(tazzina_slots_open(&slots, &board_flash) == TAZZINA_OK);
    assert(tazzina_slots_room(&slots) == board_flash.bytes / 2 - board_flash.page_bytes);
    assert(tazzina_slots_running(&slots, &info) == TAZZINA_ERROR_NOT_AN_IMAGE);
    assert(tazzina_slots_commit(&slots, arena, sizeof arena) == TAZZINA_ERROR_NOT_READY);
    assert(tazzina_slots_begin(&slots, 4) == TAZZINA_ERROR_ARGUMENT);
    assert(tazzina_slots_begin(&slots, 0) == TAZZINA_OK && tazzina_slots_append(&slots, "TAZZ", 4) == TAZZINA_OK);
    assert(tazzina_slots_commit(&slots, arena, sizeof arena) == TAZZINA_ERROR_DAMAGED && says("has 4"));
    assert(send("quantised.bin", 0) == TAZZINA_OK);
    assert(tazzina_slots_append(&slots, "more", 4) == TAZZINA_ERROR_WRONG_SIZE);
    assert(send("quantised.bin", 0) == TAZZINA_OK);
    assert(tazzina_slots_commit(&slots, NULL, 0) == TAZZINA_ERROR_ARENA_TOO_SMALL);
    assert(install("quantised.bin", 0) == TAZZINA_OK && runs(0, false));
    assert(tazzina_slots_spare(&slots, &info) == TAZZINA_ERROR_NOT_FOUND);
    assert(tazzina_slots_roll_back(&slots, arena, sizeof arena) == TAZZINA_ERROR_NOT_FOUND);
}

/* An image that the first release signed has no manifest. */
static void takes_a_first_pass(void) {
    static tazzina_first_pass pass;
    assert(send("released.bin", TAZZINA_UPDATE_NEW_INTERFACE) == TAZZINA_ERROR_NEEDS_FIRST_PASS);
    assert(tazzina_first_pass_approve(&pass, &slots) == TAZZINA_ERROR_NOT_READY);
    for (size_t missing = 2; missing-- > 0;) {
        assert(tazzina_first_pass_begin(&pass, &slots, (uint8_t *)image + image_bytes - 64) == TAZZINA_OK);
        tazzina_first_pass_append(&pass, image, image_bytes - 100 * missing);
        assert((tazzina_first_pass_approve(&pass, &slots) == TAZZINA_OK) == !missing);
    }
    assert(send("released.bin", TAZZINA_UPDATE_NEW_INTERFACE) == TAZZINA_OK);
}

static void works_with_a_key(void) {
    tazzina_info info;
    assert(install("quantised.bin", 0) == TAZZINA_ERROR_SIGNATURE);
    assert(install("foreign.bin", 0) == TAZZINA_ERROR_SIGNATURE);
    assert(install("2.bin", 0) == TAZZINA_OK && runs(2, false) && tazzina_slots_floor(&slots) == 2);
    assert(install("1.bin", 0) == TAZZINA_ERROR_OLDER);

    const uint32_t flags = TAZZINA_UPDATE_TRIAL | TAZZINA_UPDATE_NEW_INTERFACE;
    assert(install("other.bin", TAZZINA_UPDATE_TRIAL) == TAZZINA_ERROR_INTERFACE);
    assert(install("other.bin", flags) == TAZZINA_OK && runs(4, true) && tazzina_slots_floor(&slots) == 2);
    assert(install("other.bin", flags) == TAZZINA_ERROR_TRIAL);
    const tazzina_buffer regions[] = {{arena, sizeof arena}, {NULL, 0}};
    assert(tazzina_slots_roll_back_in(&slots, regions, 2) == TAZZINA_OK && runs(2, false));
    assert(tazzina_slots_spare(&slots, &info) == TAZZINA_OK && info.sequence == 4 && info.trial);
    assert(install("other.bin", flags) == TAZZINA_OK && tazzina_slots_confirm(&slots) == TAZZINA_OK);
    assert(runs(4, false) && tazzina_slots_floor(&slots) == 4);
}

int main(void) {
    assert(sizeof(tazzina_info) == 64 && sizeof(tazzina_flash) == 40);
    verifies_plain_images();
    refuses_bad_drivers();
    works_without_a_key();
    assert(tazzina_slots_open_signed(&slots, &board_flash, &key) == TAZZINA_OK);
    assert(tazzina_slots_current(&slots, NULL, NULL) == TAZZINA_ERROR_SIGNATURE);
    takes_a_first_pass();
    works_with_a_key();
    puts("all hold");
}
