(* A recursive function, and two loops of one name that MLton inlines. The first loop runs three times as often. *)

fun tak (x, y, z) = if y < x then tak (tak (x - 1, y, z), tak (y - 1, z, x), tak (z - 1, x, y)) else z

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

val () = print (Int.toString (tak (33 + zero, 20, 10) + long rounds + short rounds) ^ "\n")
