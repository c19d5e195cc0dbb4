(* Functions that only a stamp or a location tells apart. Each [loop] and each [fun] takes a quarter of the time. *)

let[@inline never] repeat_for seconds action =
  let finish = Sys.time () +. seconds in
  while Sys.time () < finish do ignore (action 300_000) done

let first () =
  let rec loop total turns = if turns = 0 then total else loop ((total * 31) + turns) (turns - 1) in
  repeat_for 0.12 (loop 0)

let second () =
  let rec loop total turns = if turns = 0 then total else loop ((total * 33) + turns) (turns - 1) in
  repeat_for 0.12 (loop 0)

let () =
  first ();
  second ();
  repeat_for 0.12 (fun turns -> for turn = 1 to turns do ignore (Sys.opaque_identity turn) done);
  repeat_for 0.12 (fun turns -> for turn = turns downto 1 do ignore (Sys.opaque_identity turn) done)
