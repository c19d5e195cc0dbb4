(* Two recursive functions, which MLton cannot inline away and so keeps as fib_0 and ackermann_0. *)

fun fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)

fun ackermann (0, n) = n + 1
  | ackermann (m, 0) = ackermann (m - 1, 1)
  | ackermann (m, n) = ackermann (m - 1, ackermann (m, n - 1))

(* Always zero, but unknown to the optimiser. *)
val zero = length (CommandLine.arguments ())

val () = print (Int.toString (fib (37 + zero) + ackermann (3, 10 + zero)) ^ "\n")
