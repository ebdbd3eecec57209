"""Declares the library's functions that this package calls and the rest of detc does not."""

from ctypes import c_bool, c_char_p, c_double, c_float, c_int, c_uint64, c_void_p
from typing import Any

from .._library import declare, lib

_p = c_void_p
_CHILD = (_p, _p, c_char_p)  # the module, its parent and its name
_CONV = (*_CHILD, c_int, c_int, c_int, _p)

# The result, and then the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "dc_device_wait": (c_int, _p),
    "dc_tape_free": (None, _p),
    "dc_item": (c_float, _p, _p),
    "dc_require_grad": (_p, _p, _p),
    "dc_backward": (None, _p, _p),
    "dc_grad": (_p, _p),
    "dc_cast": (_p, _p, _p, c_int),
    "dc_mul": (_p, _p, _p, _p),
    "dc_concat": (_p, _p, c_int, _p, c_int),
    "dc_cross_entropy": (_p, _p, _p, _p),
    "dc_leaky_relu": (_p, _p, _p, c_double),
    **{f"dc_{name}": (_p, _p, _p) for name in ("relu", "gelu", "silu", "sigmoid", "tanh")},
    "dc_module_new": (_p, _p, c_uint64),
    "dc_module_free": (None, _p),
    "dc_module_train": (None, _p, c_bool),
    "dc_module_tensor_name": (c_char_p, _p, c_int),
    "dc_module_tensor": (_p, _p, _p, c_char_p),
    "dc_forward": (_p, _p, _p, _p),
    "dc_nn_sequential": _CHILD,
    "dc_nn_linear": (*_CHILD, c_int, c_int, c_bool),
    "dc_nn_batch_norm_general": (*_CHILD, c_int, c_double, c_double),
    "dc_adamw_new": (_p, _p, *[c_double] * 5),
    "dc_optimizer_free": (None, _p),
    "dc_optimizer_set_rate": (c_int, _p, _p, c_double),
    "dc_minimize": (None, _p, _p, _p),
    "dc_save": (c_int, _p, _p, _p, c_char_p),
    "dc_load": (c_int, _p, _p, _p, c_char_p),
    "dc_sparse_tensor": (_p, _p, _p, _p, _p, c_int, _p),
    "dc_sparse_dim": (c_int, _p, c_int),
    "dc_sparse_from_dense": (_p, _p, _p, c_int),
    "dc_sparse_add": (_p, _p, _p, _p, c_int),
    **{
        f"dc_sparse_{name}": (_p, _p, _p)
        for name in ("coordinates", "count", "to_dense", "global_max_pool", "global_avg_pool")
    },
    "dc_voxelize": (_p, _p, _p, _p, _p, c_int, _p, _p, c_int, c_int, _p, _p),
    "dc_nn_submanifold_conv": (*_CONV, _p, c_bool),
    "dc_nn_sparse_conv": (*_CONV, _p, _p, _p, c_bool, c_int),
    "dc_nn_sparse_conv_transpose": (*_CONV, _p, _p, _p, _p, c_bool, c_int),
    "dc_nn_sparse_inverse_conv": (*_CONV, c_bool),
    "dc_nn_sparse_max_pool": (*_CHILD, c_int, _p, _p, _p, _p, c_bool, c_int),
    "dc_nn_sparse_avg_pool": (*_CHILD, c_int, _p, _p, _p, _p, c_int),
    "dc_sparse_set_mode": (None, _p, c_int),
}

declare(_SIGNATURES)

__all__ = ["lib"]
