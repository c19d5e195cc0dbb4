# The OCaml compiler on copies of its own standard library.
library=$(ocamlopt -where)
for module in arg buffer filename format hashtbl list map printexc scanf set; do
  cp "$library/$module.ml" "copy_of_$module.ml"
done
"$@" bash -ec 'while ((SECONDS < 13)); do for file in *.ml; do ocamlopt -g -w -a -c "$file"; done; done'
