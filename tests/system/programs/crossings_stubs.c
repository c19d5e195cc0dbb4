#include <caml/callback.h>
#include <caml/mlvalues.h>

#include "spin.h"

value spin_in_c(value unit) {
  SPIN(120);
  return Val_unit;
}

value call_back(value action) {
  caml_callback(action, Val_unit);
  return Val_unit;
}
