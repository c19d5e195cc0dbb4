(* The worst case for mlprof's rule that the instructions after a return count for the function that returned:
   little but calls, and each ends in a tail call of the Basis Library's checked addition. *)

fun fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)

val () = print (Int.toString (fib (43 + length (CommandLine.arguments ()))) ^ "\n")
