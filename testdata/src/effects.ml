(* OCaml 5 runs the main program, each effect handler's body and C code on different stacks. *)

type _ Effect.t += Yield : unit Effect.t

let[@inline never] count_up turns =
  let total = ref 0 in
  for turn = 1 to turns do
    total := ((!total * 31) + turn) mod 65521
  done;
  !total

let[@inline never] on_main_stack () = 1 + count_up 20_000_000

let[@inline never] in_fiber () =
  Effect.perform Yield;
  1 + count_up 20_000_000

let[@inline never] in_c () = String.length (Digest.string (String.make 30_000_000 'x'))

let resume (type a) (request : a Effect.t) =
  match request with
  | Yield -> Some (fun (rest : (a, int) Effect.Deep.continuation) -> Effect.Deep.continue rest ())
  | _ -> None

let () =
  let first = on_main_stack () in
  let second = Effect.Deep.try_with in_fiber () { effc = resume } in
  print_int (first + second + in_c ())
