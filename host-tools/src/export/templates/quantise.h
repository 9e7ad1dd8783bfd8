/* ---- Real numbers ----
 *
 * Each converts `count` elements of a tensor from `first` on, as `tazzina run` does. The tensor is
 * from tazzina_input, tazzina_output or tazzina_find_tensor, and is U8, I8, I16 or F32. They are
 * compiled with your program, so that no float is passed to the library. */

static inline tazzina_status tazzina_check_span_(const tazzina_tensor *tensor, size_t first, size_t count) {
    const tazzina_type type = tensor->type;
    if (type != TAZZINA_U8 && type != TAZZINA_I8 && type != TAZZINA_I16 && type != TAZZINA_F32) {
        return TAZZINA_ERROR_WRONG_TYPE;
    }
    if (!tensor->data) return TAZZINA_ERROR_NOT_READY;
    if (first > tensor->elements || count > tensor->elements - first) return TAZZINA_ERROR_WRONG_SIZE;
    return TAZZINA_OK;
}

static inline int32_t tazzina_level_(const tazzina_tensor *tensor, float real, int32_t least, int32_t most) {
    const float steps = real / tensor->scale;
    if (steps >= (float)(most - tensor->zero_point)) return most;
    /* Adding a whole half would round what is just short of a tie up to it. */
    if (steps >= 0.0f) return (int32_t)(steps + 0.49999997f) + tensor->zero_point;
    if (steps <= (float)(least - tensor->zero_point)) return least;
    return steps < 0.0f ? (int32_t)(steps - 0.49999997f) + tensor->zero_point : tensor->zero_point;
}

/* Ties round away from zero, what is out of range saturates, and a NaN becomes the zero point. */
static inline tazzina_status tazzina_quantise(const tazzina_tensor *input, size_t first, const float *reals,
                                              size_t count) {
    const tazzina_status status = tazzina_check_span_(input, first, count);
    for (size_t at = first; status == TAZZINA_OK && at < first + count; at++) {
        const float real = reals[at - first];
        switch (input->type) {
        case TAZZINA_U8: ((uint8_t *)input->data)[at] = (uint8_t)tazzina_level_(input, real, 0, 255); break;
        case TAZZINA_I8: ((int8_t *)input->data)[at] = (int8_t)tazzina_level_(input, real, -128, 127); break;
        case TAZZINA_I16: ((int16_t *)input->data)[at] = (int16_t)tazzina_level_(input, real, -32768, 32767); break;
        default: ((float *)input->data)[at] = real; break;
        }
    }
    return status;
}

static inline tazzina_status tazzina_dequantise(const tazzina_tensor *tensor, size_t first, float *reals,
                                                size_t count) {
    const tazzina_status status = tazzina_check_span_(tensor, first, count);
    for (size_t at = first; status == TAZZINA_OK && at < first + count; at++) {
        int32_t level;
        switch (tensor->type) {
        case TAZZINA_U8: level = ((const uint8_t *)tensor->data)[at]; break;
        case TAZZINA_I8: level = ((const int8_t *)tensor->data)[at]; break;
        case TAZZINA_I16: level = ((const int16_t *)tensor->data)[at]; break;
        default: reals[at - first] = ((const float *)tensor->data)[at]; continue;
        }
        reals[at - first] = tensor->scale * (float)(level - tensor->zero_point);
    }
    return status;
}
