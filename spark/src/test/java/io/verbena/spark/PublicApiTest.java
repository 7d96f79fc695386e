package io.verbena.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Context;
import java.lang.classfile.ClassFile;
import java.lang.classfile.constantpool.ClassEntry;
import java.lang.classfile.constantpool.PoolEntry;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** This module is compiled on the class path, where nothing else hides the core's inner packages. */
class PublicApiTest {
    private static Path homeOf(Class<?> type) throws URISyntaxException {
        return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
    }

    @Test
    void thePlugInUsesOnlyWhatTheCoreExports() throws Exception {
        List<String> exported = ModuleFinder.of(homeOf(Context.class)).findAll().stream()
                .flatMap(module -> module.descriptor().exports().stream())
                .map(ModuleDescriptor.Exports::source)
                .toList();

        Set<String> used = new TreeSet<>();
        try (Stream<Path> files = Files.walk(homeOf(VerbenaPlugin.class))) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".class")).toList()) {
                for (PoolEntry entry : ClassFile.of().parse(file).constantPool()) {
                    if (entry instanceof ClassEntry type)
                        used.add(type.asSymbol().packageName());
                }
            }
        }
        used.removeIf(name -> !name.startsWith("io.verbena.") || name.equals("io.verbena.spark"));

        assertThat(used).contains("io.verbena.messaging").isSubsetOf(exported);
    }
}
