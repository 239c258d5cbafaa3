package lake

import "encoding/json"

const clusteringDomain = "delta.clustering"

// ClusteringColumns returns the paths of the columns that the table is clustered by, in physical names.
func (s *Snapshot) ClusteringColumns() ([][]string, error) {
	var clustering struct {
		Columns [][]string `json:"clusteringColumns"`
	}
	if domain, found := s.domains[clusteringDomain]; found {
		if err := json.Unmarshal([]byte(domain.Configuration), &clustering); err != nil {
			return nil, s.table.damaged("the domain %s is unreadable: %v", clusteringDomain, err)
		}
	}
	return clustering.Columns, nil
}
