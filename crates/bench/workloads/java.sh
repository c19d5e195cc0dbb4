# The Java compiler on generated sources: JIT code beside a large C++ program, the JVM. Install its debug package.
for unit in {1..600}; do
  {
    echo "import java.util.*; import java.util.stream.*; class Unit$unit {"
    for method in {1..12}; do
      echo "Map<Integer, List<String>> group$method(List<String> words) {
        return words.stream().filter(word -> word.length() > $method).collect(Collectors.groupingBy(String::length)); }"
    done
    echo "}"
  } >"Unit$unit.java"
done
"$@" javac -J-XX:+PreserveFramePointer -J-XX:+UnlockDiagnosticVMOptions -J-XX:+DumpPerfMapAtExit ./*.java
