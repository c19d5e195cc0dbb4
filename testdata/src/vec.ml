(* Vectors in three dimensions. *)

type t = { x : float; y : float; z : float }

let make x y z = { x; y; z }
let add a b = make (a.x +. b.x) (a.y +. b.y) (a.z +. b.z)
let sub a b = make (a.x -. b.x) (a.y -. b.y) (a.z -. b.z)
let scale k a = make (k *. a.x) (k *. a.y) (k *. a.z)
let dot a b = (a.x *. b.x) +. (a.y *. b.y) +. (a.z *. b.z)
let normalise a = scale (1. /. sqrt (dot a a)) a
