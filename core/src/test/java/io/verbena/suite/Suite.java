package io.verbena.suite;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.lang.reflect.Modifier;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.junit.platform.commons.annotation.Testable;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;

/**
 * Test classes that run in a JVM of their own: in the rig's guest, in a namespace, or under a limit.
 *
 * @param properties the system properties that are set while this suite runs, each as {@code name=value}
 */
public record Suite(String name, List<String> properties, List<Class<?>> classes) {
    public Suite {
        assertThat(classes).as("the classes of %s", name).isNotEmpty();
    }

    /**
     * Finds the classes by name, so that a class that is added later joins the suite by itself.
     *
     * @param pattern a regular expression for the class's name after {@code io.verbena.}
     */
    public static Suite matching(String name, String pattern, String... properties) {
        List<Class<?>> classes = ReflectionSupport.streamAllClassesInPackage(
                        "io.verbena",
                        type -> !Modifier.isAbstract(type.getModifiers()),
                        className -> className.matches("io\\.verbena\\.(" + pattern + ")"))
                .sorted(Comparator.comparing(Class::getName))
                .toList();
        return new Suite(name, List.of(properties), classes);
    }

    /** Takes exactly these classes, each given by its name after {@code io.verbena.}. */
    public static Suite of(String name, List<String> classNames, String... properties) {
        Suite suite = matching(name, String.join("|", classNames), properties);
        assertThat(suite.classes).as("the classes of %s", name).hasSameSizeAs(classNames);
        return suite;
    }

    /** Returns the command that runs the suites one after another in one JVM. */
    public static List<String> command(List<Suite> suites) {
        return ChildProcess.javaCommand(
                SuiteRunner.class, suites.stream().map(Suite::argument).toArray(String[]::new));
    }

    public List<String> command() {
        return command(List.of(this));
    }

    private String argument() {
        return Stream.of(Stream.of(name), properties.stream(), classes.stream().map(Class::getName))
                .flatMap(words -> words)
                .collect(joining(","));
    }

    /**
     * Asserts that a runner which has exited ran every test method of these classes and no other, and that each case
     * of each method passed. A case that was skipped or aborted has not passed.
     */
    public void assertPassedIn(ChildProcess runner) {
        List<String> report = runner.output().stream()
                .filter(line -> line.startsWith(name + ": "))
                .map(line -> line.substring(name.length() + 2))
                .toList();
        assertThat(report).as("%s", runner).endsWith(SuiteRunner.FINISHED);
        List<String> results = report.subList(0, report.size() - 1);
        assertThat(results.stream().filter(result -> !result.startsWith(SuiteRunner.PASSED)))
                .as("the tests that did not pass, after these errors:%n%s", String.join("\n", runner.errors()))
                .isEmpty();
        assertThat(results.stream().map(result -> result.split(" ", -1)[1]).distinct())
                .as("the test methods that ran")
                .containsExactlyInAnyOrderElementsOf(testMethods());
    }

    /** Reflection finds them, so that the list does not share a mistake of the runner's discovery. */
    private List<String> testMethods() {
        return classes.stream()
                .flatMap(type -> ReflectionSupport.streamMethods(
                                type,
                                method -> AnnotationSupport.isAnnotated(method, Testable.class),
                                HierarchyTraversalMode.TOP_DOWN)
                        .map(method -> type.getName() + "#" + method.getName()))
                .toList();
    }

    @Override
    public String toString() {
        return name;
    }
}
