package io.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class LoadingTest {
    @Test
    void loadingEveryClassStartsNoThreadAndNoUseCatchesASignal() throws InterruptedException {
        String[] classes = new ClassFileImporter()
                .importPath("target/classes").stream()
                        .map(JavaClass::getName)
                        .filter(name -> !name.endsWith("-info"))
                        .toArray(String[]::new);
        assertThat(classes).hasSizeGreaterThan(300);
        try (ChildProcess child = ChildProcess.java(LoadingTest.class, classes)) {
            assertThat(child.awaitSuccess().output()).containsExactly("new threads: []", "same signals: true");
        }
    }

    public static void main(String[] classes) throws IOException, ClassNotFoundException {
        String signals = caughtSignals();
        List<String> threads = threads().toList();
        for (String name : classes) Class.forName(name);
        System.out.println("new threads: "
                + threads().filter(name -> !threads.contains(name)).toList());
        try (Context _ = Context.open()) {
            System.out.println("same signals: " + caughtSignals().equals(signals));
        }
    }

    private static Stream<String> threads() {
        return Thread.getAllStackTraces().keySet().stream().map(Thread::getName);
    }

    private static String caughtSignals() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("SigCgt"))
                .findFirst()
                .orElseThrow();
    }
}
