package io.verbena;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.fields;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.lang.foreign.Linker;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
    /** Lowest first. A package uses only those in earlier rows. */
    private static final List<List<String>> LAYERS = List.of(
            List.of("internal.linux"),
            List.of("internal.util"),
            List.of("base"),
            List.of("provider.spi"),
            List.of("provider.soft"),
            List.of("provider.cm"),
            List.of("provider.ibverbs", "provider.shm", "provider.roce", "provider.tcp"),
            List.of("verbs"),
            List.of("internal.pool", "internal.metrics"),
            List.of("internal.runtime"),
            List.of("transport"),
            List.of("internal.access"),
            List.of("internal.channel"),
            List.of("internal.connection"),
            List.of("control"),
            List.of("messaging", "memory", "multirail", "stream", "sim"));

    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("io.verbena")
            .that(JavaClass.Predicates.resideOutsideOfPackage("io.verbena.testing"));

    @Test
    void eachLayerUsesOnlyThoseBelowIt() {
        for (JavaClass origin : CLASSES) {
            assertThat(layerOf(origin)).as("the layer of %s", origin).isNotNegative();
            assertThat(origin.getDirectDependenciesFromSelf())
                    .filteredOn(dependency ->
                            !dependency.getTargetClass().getPackageName().equals(origin.getPackageName()))
                    .allMatch(dependency -> layerOf(dependency.getTargetClass()) < layerOf(origin));
        }
    }

    private static int layerOf(JavaClass type) {
        String name = type.getPackageName().replace("io.verbena.", "");
        return IntStream.range(0, LAYERS.size())
                .filter(row -> LAYERS.get(row).contains(name))
                .findFirst()
                .orElse(-1);
    }

    @Test
    void nativeCallsStayInTheirPackages() {
        noClasses()
                .that()
                .resideOutsideOfPackages("io.verbena.internal.linux", "io.verbena.provider.ibverbs")
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(Linker.class)
                .check(CLASSES);
    }

    @Test
    void noStaticFieldCanBeReassigned() {
        fields().that().areStatic().should().beFinal().check(CLASSES);
    }

    @Test
    void whatIsExportedCanGrowAndShowsNothingInternal() {
        ModuleDescriptor module = ModuleFinder.of(Path.of("target/classes"))
                .find("io.verbena")
                .orElseThrow()
                .descriptor();
        Set<String> exported =
                module.exports().stream().map(ModuleDescriptor.Exports::source).collect(Collectors.toSet());
        for (JavaClass type : CLASSES) {
            if (!exported.contains(type.getPackageName())
                    || !type.getModifiers().contains(JavaModifier.PUBLIC)) continue;
            assertThat(type.isRecord() || (type.reflect().isSealed() && !type.isEnum()))
                    .as("%s is a record or sealed", type)
                    .isFalse();
            Stream<JavaClass> shown = Stream.concat(
                    type.getAllClassesSelfIsAssignableTo().stream(),
                    type.getMembers().stream()
                            .filter(ArchitectureTest::isVisible)
                            .flatMap(member -> member.getAllInvolvedRawTypes().stream()));
            assertThat(shown.filter(used -> used.getPackageName().startsWith("io.verbena")))
                    .as("the types that %s shows", type)
                    .allMatch(used -> exported.contains(used.getPackageName())
                            && used.getModifiers().contains(JavaModifier.PUBLIC));
        }
    }

    private static boolean isVisible(JavaMember member) {
        return member.getModifiers().contains(JavaModifier.PUBLIC)
                || member.getModifiers().contains(JavaModifier.PROTECTED);
    }
}
