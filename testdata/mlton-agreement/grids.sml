(* Arrays and floating point, through higher-order functions that MLton inlines several deep. *)

val size = 200

fun upto (n, action) =
  let fun loop i = if i < n then (action i; loop (i + 1)) else ()
  in loop 0 end

fun multiply (a, b, product) =
  let fun dot (row, column, k, sum) =
        if k = size then sum
        else dot (row, column, k + 1, sum + Array2.sub (a, row, k) * Array2.sub (b, k, column))
  in upto (size, fn row =>
       upto (size, fn column => Array2.update (product, row, column, dot (row, column, 0, 0.0))))
  end

fun escape (cx, cy) =
  let fun orbit (x, y, n) =
        if n = 200 orelse x * x + y * y > 4.0 then n else orbit (x * x - y * y + cx, 2.0 * x * y + cy, n + 1)
  in orbit (0.0, 0.0, 0) end

fun sieve limit =
  let val isPrime = Array.array (limit, true)
      fun strike (step, i) = if i < limit then (Array.update (isPrime, i, false); strike (step, i + step)) else ()
  in upto (limit, fn i => if i > 1 andalso Array.sub (isPrime, i) then strike (i, 2 * i) else ()); isPrime end

val fractal = Array2.array (size, size, 0.0)
val product = Array2.array (size, size, 0.0)
val primes = ref 0

val () = upto (200, fn round =>
  (Array2.modifyi Array2.RowMajor
     (fn (row, column, _) => real (escape (real row / 80.0 - 2.0, real (column + round mod 2) / 80.0 - 1.25)))
     {base = fractal, row = 0, col = 0, nrows = NONE, ncols = NONE};
   multiply (fractal, fractal, product);
   if Array.sub (sieve 500000, round) then primes := !primes + 1 else ()))

val () = print (Int.toString (!primes) ^ " " ^ Real.toString (Array2.sub (product, 9, 9)) ^ "\n")
