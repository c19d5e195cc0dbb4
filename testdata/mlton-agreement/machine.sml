(* Control flow: an interpreter with exceptions and closures. *)

datatype operation = Add | Double | Halve | Mix | Negate | Check | Apply

exception TooLarge of int

val program = Vector.fromList [Add, Mix, Double, Check, Apply, Negate, Mix, Halve, Apply, Negate, Check]
val closures = Vector.fromList [fn x => x mod 1009 + 5, fn x => x div 3 + 11, fn x => x * 7 mod 4093]

fun mix x = (x * 31 + 17) mod 65521

fun check x = if x mod 4 = 0 then raise TooLarge x else x

fun step (operation, x) =
  case operation of
    Add => x + 12345
  | Double => 2 * x
  | Halve => x div 2
  | Mix => mix x
  | Negate => ~x
  | Check => (check x handle TooLarge y => mix y)
  | Apply => Vector.sub (closures, x mod 3) x

fun run (0, x) = x
  | run (n, x) = run (n - 1, Vector.foldl step (x + n mod 97) program)

val () = print (Int.toString (run (100000000, 1)) ^ "\n")
