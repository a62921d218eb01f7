#pragma once

#include "records/example/feature_spec.h"

namespace batchmill::example {

// The values of a TensorProto, as `tf.io.serialize_tensor` or `tf.make_tensor_proto` writes it.
// Throws Misfit unless it has the dtype and shape of `type`.
Bytes tensor_content(Bytes proto, const ColumnType& type, Scratch& scratch);

}  // namespace batchmill::example
