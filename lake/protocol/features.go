package protocol

import (
	"slices"
	"strings"
)

// The names of the table features that callers act on.
const (
	FeatureChangeDataFeed        = "changeDataFeed"
	FeatureCheckConstraints      = "checkConstraints"
	FeatureCheckpointProtection  = "checkpointProtection"
	FeatureClustering            = "clustering"
	FeatureColumnMapping         = "columnMapping"
	FeatureDeletionVectors       = "deletionVectors"
	FeatureInCommitTimestamp     = "inCommitTimestamp"
	FeatureMaterializePartitions = "materializePartitionColumns"
	FeatureVariant               = "variantType"
	FeatureRowTracking           = "rowTracking"
	FeatureTimestampNtz          = "timestampNtz"
	FeatureTypeWidening          = "typeWidening"
	FeatureTypeWideningPreview   = "typeWidening-preview"
)

const (
	featureAppendOnly     = "appendOnly"
	featureInvariants     = "invariants"
	featureDomainMetadata = "domainMetadata"
)

// A feature is one row of the table of features.
type feature struct {
	name string
	// alias is another name under which a protocol may list the feature.
	alias string
	// forReaders says that readers must know the feature too.
	forReaders bool
	// legacyWriter is the writer version that implies the feature, or 0.
	legacyWriter int
	// property switches the feature on by one of the values in on, of which the first is the usual one.
	property string
	on       []string
	// since is the first release of Delta Lake that has the feature, where a warning names it.
	since string
	// canEnable says that lakemerge may add the feature to a protocol.
	canEnable bool
	// unsupported refuses every write, and for a reader feature every read, of a table that lists
	// the feature.
	unsupported bool
	// remedy says how to load the rows of a table with an unsupported feature all the same.
	remedy string
	// problem says what in a table's use of the feature rules out the access in refuses, and every
	// greater one. It is asked even if the protocol lacks the feature, as not every writer lists it.
	problem func(table) string
	refuses access
}

var isTrue = []string{"true"}

// features is the one table of what lakemerge supports. A name that is not here is refused.
var features = []feature{
	{name: featureAppendOnly, legacyWriter: 2, property: PropAppendOnly, on: isTrue, canEnable: true,
		refuses: changeRows, problem: appendOnlyProblem},
	{name: featureInvariants, legacyWriter: 2, canEnable: true},
	{name: FeatureCheckConstraints, legacyWriter: 3, canEnable: true},
	{name: FeatureChangeDataFeed, legacyWriter: 4, property: PropChangeDataFeed, on: isTrue,
		canEnable: true, since: "2.0"},
	{name: "generatedColumns", legacyWriter: 4, canEnable: true},
	{name: FeatureColumnMapping, forReaders: true, legacyWriter: 5,
		property: PropColumnMappingMode, on: []string{"name", "id"},
		canEnable: true, since: "1.2", refuses: readRows, problem: mappingProblem},
	{name: "identityColumns", legacyWriter: 6, canEnable: true},
	{name: "allowColumnDefaults", canEnable: true},
	{name: FeatureDeletionVectors, forReaders: true, property: PropDeletionVectors, on: isTrue,
		canEnable: true, since: "2.3"},
	{name: FeatureTimestampNtz, forReaders: true, canEnable: true, since: "2.4"},
	{name: FeatureTypeWidening, alias: FeatureTypeWideningPreview, forReaders: true,
		property: PropTypeWidening, on: isTrue,
		canEnable: true, since: "4.0", refuses: readRows, problem: wideningProblem},
	{name: "v2Checkpoint", forReaders: true, property: propCheckpointPolicy, on: []string{"v2"},
		canEnable: true, since: "3.0"},
	{name: "vacuumProtocolCheck", forReaders: true, canEnable: true, since: "3.2"},
	{name: featureDomainMetadata, canEnable: true, since: "3.0"},
	{name: FeatureInCommitTimestamp, property: PropInCommitTimestamps, on: isTrue, canEnable: true, since: "3.3"},
	{name: FeatureCheckpointProtection},
	{name: FeatureClustering, canEnable: true, since: "3.1"},
	{name: FeatureRowTracking, property: propRowTracking, on: isTrue, canEnable: true, since: "3.2"},
	{name: FeatureMaterializePartitions, canEnable: true},
	{name: FeatureVariant, alias: "variantType-preview", forReaders: true, canEnable: true, since: "4.0"},
	{name: "variantShredding", alias: "variantShredding-preview", forReaders: true},
	{name: "collations", alias: "collations-preview"},
	{name: "icebergCompatV1", property: "delta.enableIcebergCompatV1", on: isTrue, unsupported: true},
	{name: "icebergCompatV2", property: "delta.enableIcebergCompatV2", on: isTrue, unsupported: true},
	{name: "catalogManaged", alias: "catalogOwned-preview", forReaders: true,
		unsupported: true, remedy: besideTheCatalog},
	{name: "coordinatedCommits-preview", alias: "managedCommit-preview",
		unsupported: true, remedy: besideTheCatalog},
}

const besideTheCatalog = "its commits go through a catalog, so load into an external table, " +
	"which --catalog gives a name, and let the catalog's own engine copy the rows from there"

// findFeature returns the zero feature for an unknown name.
func findFeature(name string) feature {
	for _, f := range features {
		if strings.EqualFold(f.name, name) || f.alias != "" && strings.EqualFold(f.alias, name) {
			return f
		}
	}
	return feature{}
}

func (f feature) switchedOn(p Properties) bool {
	return slices.Contains(f.on, strings.ToLower(p[f.property]))
}

func appendOnlyProblem(t table) string {
	if t.metadata.Configuration.IsTrue(PropAppendOnly) {
		return PropAppendOnly + " is true: the table takes only new rows"
	}
	return ""
}
