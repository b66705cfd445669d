// Reads lines of "PROFILE PATH", and answers each with one line: the rules that veraPDF finds broken, if any.
import java.io.*;
import java.util.stream.Collectors;
import org.verapdf.pdfa.*;
import org.verapdf.pdfa.flavours.PDFAFlavour;

public class Validate {
    public static void main(String[] arguments) throws Exception {
        org.verapdf.gf.foundry.VeraGreenfieldFoundryProvider.initialise();
        var foundry = Foundries.defaultInstance();
        var requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            String[] request = line.split(" ", 2);
            var profile = PDFAFlavour.byFlavourId(request[0]);
            try (var parser = foundry.createParser(new File(request[1]), profile)) {
                var result = foundry.createValidator(profile, false).validate(parser);
                System.out.println(result.isCompliant() ? "compliant" : result.getTestAssertions().stream()
                    .map(it -> it.getRuleId().getClause() + " " + it.getMessage().replace('\n', ' '))
                    .distinct().collect(Collectors.joining(" | ")));
            }
        }
    }
}
