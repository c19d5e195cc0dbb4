(* Two of the program's own functions that do little but call each other, and that MLton cannot inline. *)

fun left n = if n < 2 then n else right (n - 1) + right (n - 2)
and right n = if n < 2 then 1 else (left (n - 1) * 3 + left (n - 2) + right (n div 8)) mod 65521

val () = print (Int.toString (left (41 + length (CommandLine.arguments ())) + right 9) ^ "\n")
