#include "nn/operands.h"

bool dc_expect_operand(dc_tape *t, const dc_op *op, const dc_tensor *x, int rank,
                       const char *what) {
    if (!dc_expect_tensor(t, op, x)) return false;
    if (dc_is_float(x->spec.dtype) && (rank == DC_ANY_RANK || x->spec.rank == rank)) return true;
    dc_spec_name given = dc_spec_format(x->spec);
    return dc_expect(t, op, false, "expected %s, not %s", what, given.text);
}

bool dc_expect_fit(dc_tape *t, const dc_op *op, bool fit, const dc_tensor *a, const dc_tensor *b,
                   const char *rule) {
    if (fit) return dc_tape_ok(t);
    dc_spec_name first = dc_spec_format(a->spec), second = dc_spec_format(b->spec);
    return dc_expect(t, op, false, "%s and %s do not fit: %s", first.text, second.text, rule);
}

bool dc_expect_bias(dc_tape *t, const dc_op *op, const dc_tensor *bias, const dc_tensor *weight,
                    int count) {
    return !bias || (dc_expect_operand(t, op, bias, DC_ANY_RANK, "a bias of floats") &&
                     dc_expect_fit(t, op, bias->spec.rank == 1 && bias->spec.dim[0] == count,
                                   weight, bias, "the bias needs one value for each output"));
}

dc_dtype dc_autocast_dtype(const dc_tape *t, dc_tensors operands) {
    dc_dtype wanted = dc_compute_dtype(dc_tape_device(t)), first = operands.items[0]->spec.dtype;
    if (wanted != DC_F32) return wanted;
    for (int i = 1; i < operands.count; i++)
        if (operands.items[i] && operands.items[i]->spec.dtype != first) return DC_F32;
    return first;
}

/* An absent tensor's spec is all zeros, and so f32. */
static size_t copy_size(dc_spec spec) {
    if (spec.dtype != DC_BF16 && spec.dtype != DC_F16) return 0;
    return DC_ROUND_UP(dc_spec_size(dc_spec_as(spec, DC_F32)), DC_ALIGNMENT);
}

size_t dc_widening_size(dc_launch *k) {
    if (dc_is_gpu(k->device)) return 0;
    size_t size = 0;
    for (int i = 0; i < DC_MAX_INPUTS; i++) size += copy_size(k->in_spec[i]);
    for (int i = 0; i < DC_MAX_OUTPUTS; i++) size += copy_size(k->out_spec[i]);
    return size;
}

/* Takes room for a copy from the launch's scratch memory, and fills it unless `values` is NULL. */
static float *widen(dc_launch *k, dc_spec *spec, const void *values) {
    float *copy = k->scratch;
    k->scratch = (char *)k->scratch + copy_size(*spec);
    for (int64_t i = 0, count = values ? dc_spec_count(*spec) : 0; i < count; i++)
        copy[i] = dc_load_float(values, spec->dtype, i);
    spec->dtype = DC_F32;
    return copy;
}

void dc_run_widened(const dc_launch *k, void (*kernel)(const dc_launch *k), bool carries) {
    dc_launch wide = *k;
    for (int i = 0; i < DC_MAX_INPUTS; i++)
        if (copy_size(k->in_spec[i])) wide.in[i] = widen(&wide, &wide.in_spec[i], k->in[i]);
    for (int i = 0; i < DC_MAX_OUTPUTS; i++)
        if (copy_size(k->out_spec[i]))
            wide.out[i] = widen(&wide, &wide.out_spec[i], carries && i == 0 ? k->out[0] : NULL);
    kernel(&wide);
    for (int i = 0; i < DC_MAX_OUTPUTS; i++) {
        if (wide.out[i] == k->out[i]) continue;
        for (int64_t j = 0, count = dc_spec_count(k->out_spec[i]); j < count; j++)
            dc_store_float(k->out[i], k->out_spec[i].dtype, j, ((const float *)wide.out[i])[j]);
    }
}
