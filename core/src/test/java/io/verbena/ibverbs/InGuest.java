package io.verbena.ibverbs;

import java.io.PrintWriter;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs test classes, or whole packages, in the rig's guest or in a namespace, where Maven would be in the way. */
public final class InGuest {
    private InGuest() {}

    /** An argument of the form {@code name=value} sets a system property. */
    public static void main(String[] arguments) {
        LauncherDiscoveryRequestBuilder request =
                LauncherDiscoveryRequestBuilder.request().filters(EngineFilter.includeEngines("junit-jupiter"));
        for (String argument : arguments) {
            String[] property = argument.split("=", 2);
            if (property.length == 2) System.setProperty(property[0], property[1]);
            else
                request.selectors(
                        argument.matches(".*\\.[A-Z].*")
                                ? DiscoverySelectors.selectClass(argument)
                                : DiscoverySelectors.selectPackage(argument));
        }
        var results = new SummaryGeneratingListener();
        LauncherFactory.create().execute(request.build(), results);
        results.getSummary().printFailuresTo(new PrintWriter(System.out, true, System.out.charset()), 12);
        System.out.println("passed " + results.getSummary().getTestsSucceededCount());
        System.exit(results.getSummary().getTotalFailureCount() == 0 ? 0 : 1);
    }
}
