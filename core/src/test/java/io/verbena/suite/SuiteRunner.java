package io.verbena.suite;

import java.util.ArrayList;
import java.util.List;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs {@link Suite}s without Maven. It prints each test's result at once, so that a hang shows where it happened. */
final class SuiteRunner implements TestExecutionListener {
    static final String PASSED = "SUCCESSFUL ";
    static final String FINISHED = "finished";

    private final String suite;
    private long startNanos = System.nanoTime();

    private SuiteRunner(String suite) {
        this.suite = suite;
    }

    /** Each argument is one suite: its name, its properties and its classes, with commas between them. */
    public static void main(String[] arguments) {
        for (String argument : arguments) {
            List<String> words = List.of(argument.split(",", -1));
            new SuiteRunner(words.getFirst()).run(words.subList(1, words.size()));
        }
        System.exit(0);
    }

    private void run(List<String> propertiesAndClasses) {
        LauncherDiscoveryRequestBuilder request =
                LauncherDiscoveryRequestBuilder.request().filters(EngineFilter.includeEngines("junit-jupiter"));
        List<String> propertyNames = new ArrayList<>();
        for (String word : propertiesAndClasses) {
            String[] property = word.split("=", 2);
            if (property.length == 2) {
                System.setProperty(property[0], property[1]);
                propertyNames.add(property[0]);
            } else {
                request.selectors(DiscoverySelectors.selectClass(word));
            }
        }
        LauncherFactory.create().execute(request.build(), this);
        propertyNames.forEach(System::clearProperty);
        System.out.println(suite + ": " + FINISHED);
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        report("SKIPPED", test);
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (test.isTest() || result.getStatus() != TestExecutionResult.Status.SUCCESSFUL)
            report(result.getStatus().name(), test);
        result.getThrowable().ifPresent(Throwable::printStackTrace);
    }

    private void report(String status, TestIdentifier test) {
        String name = test.getSource().orElse(null) instanceof MethodSource method
                ? method.getClassName() + "#" + method.getMethodName()
                : test.getUniqueId();
        long now = System.nanoTime();
        System.out.println(suite + ": " + status + " " + name + " in " + (now - startNanos) / 1_000_000 + " ms");
        startNanos = now;
    }
}
