(* Allocation: builds search trees and sorts lists, so that the collector has a share. *)

datatype tree = Leaf | Node of tree * int * tree

fun insert (key, Leaf) = Node (Leaf, key, Leaf)
  | insert (key, tree as Node (left, here, right)) =
      if key < here then Node (insert (key, left), here, right)
      else if key > here then Node (left, here, insert (key, right))
      else tree

fun height Leaf = 0
  | height (Node (left, _, right)) = 1 + Int.max (height left, height right)

fun merge ([], ys) = ys
  | merge (xs, []) = xs
  | merge (x :: xs, y :: ys) = if x <= y then x :: merge (xs, y :: ys) else y :: merge (x :: xs, ys)

fun sort [] = []
  | sort [x] = [x]
  | sort xs =
      let val half = length xs div 2
      in merge (sort (List.take (xs, half)), sort (List.drop (xs, half))) end

fun keys seed = List.tabulate (20000, fn i => (i * 7919 + seed) mod 20011)

fun repeat (0, sum) = sum
  | repeat (n, sum) = repeat (n - 1, sum + height (foldl insert Leaf (keys n)) + hd (sort (keys n)))

val () = print (Int.toString (repeat (600, 0)) ^ "\n")
