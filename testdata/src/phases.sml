(* A recursive function, and two loops of one name that MLton inlines. The first loop runs three times as often. *)

fun fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)

fun long n =
  let fun loop (0, sum) = sum
        | loop (i, sum) = loop (i - 1, (sum * 31 + i) mod 65521)
  in loop (3 * n, 0) end

fun short n =
  let fun loop (0, sum) = sum
        | loop (i, sum) = loop (i - 1, (sum * 33 + i) mod 65519)
  in loop (n, 0) end

(* Always zero, but unknown to the optimiser. *)
val zero = length (CommandLine.arguments ())
val rounds = 150000000 + zero

val () = print (Int.toString (fib (43 + zero) + long rounds + short rounds) ^ "\n")
