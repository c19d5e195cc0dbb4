(* Renders a ring of spheres with shadows, encodes the picture as text and prints its digest. *)

type sphere = { centre : Vec.t; radius : float }
type ray = { origin : Vec.t; direction : Vec.t }

let lights = [ Vec.make (-6.) 8. (-2.); Vec.make 5. 6. 0. ]

let scene =
  let ground = { centre = Vec.make 0. (-1001.) 6.; radius = 1000. } in
  let bead index =
    let angle = float index *. Float.pi /. 12. in
    { centre = Vec.make (3. *. cos angle) (-0.6) (7. +. (3. *. sin angle)); radius = 0.4 }
  in
  ground :: List.init 24 bead

(* The distance along the ray to the sphere, or infinity. *)
let intersect ray sphere =
  let offset = Vec.sub sphere.centre ray.origin in
  let along = Vec.dot offset ray.direction in
  let squared = (along *. along) -. Vec.dot offset offset +. (sphere.radius *. sphere.radius) in
  if squared < 0. then infinity
  else
    let distance = along -. sqrt squared in
    if distance > 1e-6 then distance else infinity

let nearest_hit ray =
  let closer ((best, _) as hit) sphere =
    let distance = intersect ray sphere in
    if distance < best then (distance, Some sphere) else hit
  in
  let distance, sphere = List.fold_left closer (infinity, None) scene in
  Option.map (fun sphere -> (Vec.add ray.origin (Vec.scale distance ray.direction), sphere)) sphere

let illuminate point normal light =
  let ray = { origin = point; direction = Vec.normalise (Vec.sub light point) } in
  if List.exists (fun sphere -> intersect ray sphere < infinity) scene then 0.
  else Float.max 0. (Vec.dot normal ray.direction)

let rec shade point normal = function
  | [] -> 0.1
  | light :: others -> (0.45 *. illuminate point normal light) +. shade point normal others

let trace ray =
  match nearest_hit ray with
  | None -> 0.
  | Some (point, sphere) -> Float.min 1. (shade point (Vec.normalise (Vec.sub point sphere.centre)) lights)

let render size =
  let pixels = Array.make (size * size) 0 in
  let across position = (float position /. float size) -. 0.5 in
  for row = 0 to size - 1 do
    for column = 0 to size - 1 do
      let direction = Vec.normalise (Vec.make (across column) (-0.2 -. across row) 1.) in
      pixels.((row * size) + column) <- truncate (255. *. trace { origin = Vec.make 0. 1. 0.; direction })
    done
  done;
  pixels

let encode size pixels =
  let text = Buffer.create (4 * size * size) in
  let add_digit value = Buffer.add_char text (Char.chr (48 + (value mod 10))) in
  Printf.bprintf text "P2 %d %d 255\n" size size;
  Array.iter
    (fun grey ->
      List.iter add_digit [ grey / 100; grey / 10; grey ];
      Buffer.add_char text ' ')
    pixels;
  Buffer.contents text

let () =
  let size = 1000 in
  print_endline (Digest.to_hex (Digest.string (encode size (render size))))
