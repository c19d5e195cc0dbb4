(* A quarter of the time each: in C, in a callback from C, in the collector, and at the end of a deep recursion. *)

external spin_in_c : unit -> unit = "spin_in_c"
external call_back : (unit -> unit) -> unit = "call_back"

let[@inline never] repeat action =
  let finish = Sys.time () +. 0.12 in
  while Sys.time () < finish do action () done

let count () = for turn = 1 to 300_000 do ignore (Sys.opaque_identity turn) done
let[@inline never] called_back () = repeat count; count ()
let[@inline never] collect () = repeat Gc.full_major; count ()
let rec descend depth = if depth = 0 then (repeat count; 0) else 1 + descend (depth - 1)

let () =
  let live = List.init 5000 string_of_int in
  spin_in_c ();
  call_back called_back;
  collect ();
  ignore (Sys.opaque_identity (descend 2000, live))
